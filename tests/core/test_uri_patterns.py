"""Resources declared with any template of RFC 6570."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp.shared.uri_template import UriTemplate

from manydoor import Failure
from manydoor._schema.templates import WholeUriTemplate, template_of

expressions = st.sampled_from(
    [
        "{x}",
        "{x,y}",
        "{+x}",
        "{#x}",
        "{.x}",
        "{.x*}",
        "{/x}",
        "{/x,y}",
        "{/x*}",
        "{;x,y}",
        "{;x*}",
        "{?x,y}",
        "{&y}",
    ]
)
texts = st.text("ab é%", max_size=3)
values = st.fixed_dictionaries(
    {}, optional={"x": texts | st.lists(texts.filter(bool), max_size=3), "y": texts}
)


@settings(max_examples=200)
@given(st.lists(st.tuples(expressions, values), min_size=1, max_size=3))
def test_whatever_the_sdk_expands_a_template_to_matches_it(parts):
    template = "t://" + "".join(f"{expression}/-" for expression, _ in parts)
    uri = "t://" + "".join(f"{UriTemplate.parse(expression).expand(given)}/-" for expression, given in parts)
    assert WholeUriTemplate(template).match(uri) == {"whole-uri": uri}


@pytest.mark.parametrize(
    ("template", "matched", "other"),
    [
        ("t://{x:1}/{x}", "t://a/ab", "t://a/b/c"),
        ("t://r{/x}", "t://r", "t://r/a/b"),
        ("t://r{/x,y}", "t://r/a/b", "t://r/a/b/c"),
        ("t://r{.x}", "t://r.tar.gz", "t://rx"),
        ("t://{+a}/x/{+b}/y", "t://1/x/2/x/3/y", "t://1/y"),
        ("t://r?a=1{&b,c}", "t://r?a=1&c=2", "t://r?b=2"),
        ("t://r{?keys*}", "t://r?any=1&other=2", "t://r/x"),
        ("t://{user.id}/{a%20b}/{user-id}", "t://1/2/3", "t://1/2"),
    ],
)
def test_a_template_matches_its_own_uris_only(template, matched, other):
    assert template_of(template).match(matched) == {"whole-uri": matched}
    assert template_of(template).match(other) is None


@pytest.mark.parametrize(
    ("template", "uri"),
    [
        ("t://r{/x*}", "t://r/a/../b"),
        ("t://r{/x*}", "t://r//etc"),
        ("t://r{/x*}", "t://r/a/%2Fetc"),
        ("t://{a,b}", "t://1,..%2Fx"),
        ("t://r/{.x}", "t://r/.%2E"),
        ("t://r{;x}", "t://r;x=%2Fetc"),
        ("t://r{?x*}", "t://r?x=a&x=..%5Cb"),
        ("t://r{?x}{#y}", "t://r?admin=1"),
    ],
)
def test_values_that_leave_a_folder_or_are_not_declared_are_refused(template, uri):
    with pytest.raises(Failure) as raised:
        template_of(template).match(uri)
    assert raised.value.code == "invalid_argument"


@pytest.mark.parametrize(
    "template", ["t://{", "t://}", "t://{}", "t://{=x}", "t://{x:0}", "t://{x,}", "t://{a b}"]
)
def test_an_invalid_template_is_named(template):
    with pytest.raises(ValueError, match="RFC 6570") as raised:
        template_of(template)
    assert template in str(raised.value)


def test_an_ambiguous_template_ends_on_a_long_uri_that_it_does_not_match():
    assert template_of("t://" + "{+x}a" * 12 + "!").match("t://" + "a" * 8000) is None
