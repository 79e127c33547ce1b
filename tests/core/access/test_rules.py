"""`[[access.rules]]` and `tag:` patterns, in process."""

import asyncio

import pytest

from manydoor import App, Caller, Channel, Failure, Plugin, load_config
from manydoor.access import Guard, InsufficientScope, RateLimited, Unauthenticated
from manydoor.doors import CutReply, GivenCredentials
from manydoor_cli.linting import lint
from tests.core.access.credentials import AUDIENCE, ISSUER, Signer

JWT = f'[access.jwt]\nissuer = "{ISSUER}"\naudience = "{AUDIENCE}"\njwks = "keys.json"\n'
SIGNER = Signer()


def rule(condition, *allow):
    return f"[[access.rules]]\n{condition}\nallow = {list(allow)}\n"


@pytest.fixture
def shop(tmp_path):
    plugin = Plugin("shop")
    plugin.tool(name="look", read_only=True, tags=["public"])(lambda: "x" * 2000)
    plugin.tool(name="refund", destructive=True, tags=["money", "team-a"])(lambda: "done")
    plugin.tool(name="sql", privileged=True, tags=["public"])(lambda: "rows")
    (tmp_path / "keys.json").write_text(SIGNER.jwks())
    apps = []

    def open_shop(config):
        (tmp_path / "manydoor.toml").write_text(config)
        apps.append(App(tmp_path, plugins=[plugin], installed=False))
        return apps[-1]

    yield open_shop
    for app in apps:
        app.close()


def admitted(app, **claims):
    return asyncio.run(Guard(app).admit(f"Bearer {SIGNER.token(**claims)}"))


def offered(app, caller=Caller()):  # noqa: B008
    return [spec.name.removeprefix("shop_") for spec in app.gateway().specs("tool", caller)]


def failure_of(app, name, caller=Caller(), **arguments):  # noqa: B008
    with pytest.raises(Failure) as caught:
        app.wait(app.gateway().request("tool", name, arguments, Channel(caller)))
    return caught.value


@pytest.mark.parametrize(
    ("condition", "meets", "misses"),
    [
        ('scope = "a:b"', {"scope": "openid a:b"}, {"scope": "a:bc a b"}),
        ('scope = "a"', {"scp": "b a"}, {"scp": {"a": 1}, "scope": 7}),
        ('scope = "a b"', {"scp": ["b", "a", 3]}, {"scp": ["a"]}),
        ('claim.groups = "/ops"', {"groups": ["/dev", "/ops"]}, {"groups": "/ops/night"}),
        ('claim.groups = ["a", "b"]', {"groups": "b"}, {"groups": ["A", "ab"]}),
        ('claim.realm_access.roles = "ops"', {"realm_access": {"roles": ["ops"]}}, {"realm_access": "ops"}),
        ('claim."https://a.example/roles" = "ops"', {"https://a.example/roles": ["ops"]}, {"roles": ["ops"]}),
        ("claim.email_verified = true", {"email_verified": True}, {"email_verified": 1}),
        ('claim = { tid = "t", roles = "r" }', {"tid": "t", "roles": ["r"]}, {"tid": "u", "roles": ["r"]}),
        ('scope = "a"\nclaim.tid = "t"', {"tid": "t", "scp": "a"}, {"scp": "a"}),
    ],
)
def test_conditions(shop, condition, meets, misses):
    app = shop(JWT + rule(condition, "shop_look"))
    assert offered(app, admitted(app, **meets)) == ["look"]
    assert offered(app, admitted(app, **misses)) == []
    assert offered(app) == ["look", "refund", "sql"]


def test_rules_add_up_within_the_door_and_the_jwts_allow(shop):
    rules = rule("", "shop_look") + rule('scope = "all"', "*")
    app = shop(f'{JWT}allow = ["tag:public"]\n{rules}[doors.python]\ndeny = ["shop_sql"]')
    assert offered(app, admitted(app)) == offered(app, admitted(app, scope="all")) == ["look"]
    for name in ("shop_refund", "shop_sql"):  # No scope would help, so none is asked for.
        assert type(failure_of(app, name, admitted(app))) is Failure


def test_without_rules_a_jwt_is_narrowed_only_by_allow(shop):
    app = shop(JWT)
    caller = admitted(app, scope="a", groups=["b"])
    assert offered(app, caller) == ["look", "refund", "sql"]
    assert {caller: 1}[caller._replace(claims=dict(caller.claims))] == 1
    assert "scopes_supported" not in Guard(app).resource_metadata("https://tools.invalid")


def test_the_challenge_names_all_the_scopes_of_the_first_rule_that_would_do(shop):
    rules = rule('scope = "x"\nclaim.tid = "other"', "*") + rule('scope = "a b"', "tag:money")
    app = shop(f'{JWT}scope_prefix = "api://app/"\n{rules}' + rule('scope = "admin"', "shop_r*"))
    failure = failure_of(app, "shop_refund", admitted(app, scp="a x"))
    assert isinstance(failure, InsufficientScope)
    assert (failure.scopes, failure.held) == (("api://app/a", "api://app/b"), ("api://app/x",))
    assert Guard(app).resource_metadata("")["scopes_supported"][-1] == "api://app/admin"


def test_rules_narrow_skills(shop, tmp_path):
    (tmp_path / "skills/refunds").mkdir(parents=True)
    (tmp_path / "skills/refunds/SKILL.md").write_text("---\nname: refunds\ndescription: How.\n---\nSo.\n")
    app = shop('skills = ["skills"]\n' + JWT + rule('scope = "a"', "project_refunds"))
    skills = app.gateway().skills
    assert len(skills.listing(admitted(app, scope="a"))[0]) == 1
    assert skills.listing(admitted(app))[0] == []
    with pytest.raises(Failure, match="No rule"):
        skills.read("refunds", admitted(app))


def test_a_tag_allows_denies_and_approves(shop):
    app = shop('[doors.python]\nallow = ["tag:team-*"]\napprove = ["tag:money"]')
    assert (offered(app), app.call("shop_refund")) == (["refund"], "done")
    for name in ("shop_look", "shop_missing", "tag:team-a"):  # A refusal does not tell what exists.
        assert failure_of(app, name).message == f"{name} is not in `allow` of [doors.python]."
    app = shop('[doors.python]\ndeny = ["tag:money"]\napprove = ["*"]')
    assert "denied" in failure_of(app, "shop_refund").message
    assert offered(app) == ["look", "sql"]
    assert offered(app, Caller("ci", ("tag:money", "shop_sql"))) == ["sql"]


def test_a_tag_does_not_open_a_privileged_tool_to_a_network(shop):
    gateway = shop('[doors.rest]\nallow = ["tag:public"]').gateway("rest")
    gateway.expose("loopback")
    assert [spec.name for spec in gateway.specs("tool")] == ["shop_look"]


def test_a_kept_reply_is_denied_by_its_tools_tag(shop):
    app = shop('[doors.python]\nreply_bytes = 1000\nallow = ["tag:public"]')
    cut = failure_of(app, "shop_look")
    assert isinstance(cut, CutReply)
    assert app.call("project_read_reply", {"id": cut.id})["size"] == 2000
    app = shop('[doors.python]\nreply_bytes = 1000\ndeny = ["tag:public"]')
    assert "denied" in failure_of(app, "project_read_reply", id=cut.id).message


def test_doctor_finds_a_tag_that_nothing_has(shop):
    app = shop(JWT + rule("", "tag:public", "tag:mony"))
    findings = [finding for finding in lint(app.catalog.plugins(), app.config) if "matches" in finding]
    assert findings == ["[[access.rules]] allow: tag:mony matches nothing. Did you mean tag:money?"]


def test_a_name_that_no_tag_could_allow_imports_nothing(shop, tmp_path):
    (tmp_path / "bomb.py").write_text("open(__file__ + '.ran', 'w').close()")
    app = shop(
        'load = ["bomb.py"]\n' + JWT + rule('scope = "a"', "bomb_*") + '[doors.python]\ndeny = ["tag:x"]'
    )
    assert failure_of(app, "bomb_go", admitted(app)).scopes == ("a",)
    assert not (tmp_path / "bomb.py.ran").exists()


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        (rule('scope = "a"', "*"), "would apply to no caller"),
        (JWT + rule('scope = " "', "*"), r"rules\[0\].scope must name a scope"),
        (JWT + rule("scope = 'a\"b'", "*"), "must name a scope"),
        (JWT + rule("claim = {}", "*"), "must give a claim"),
        (JWT + rule("claim.groups = []", "*"), "must give a claim"),
        (JWT + rule('claim = "groups"', "*"), "must be a table"),
        (JWT + rule('scopes = "a"', "*"), "Did you mean scope"),
        ('[access.tokens.ci]\nenv = "T"\nscopes = []', "must name a scope"),
        ('[access]\nidentify_by = "X Key"', "like a header"),
        ('[access]\nallow_without_token = ["*"]', "would apply to no caller"),
        ('[doors.cli]\ndeny = ["tags:money"]', "Write tag:NAME"),
        ('[doors.cli]\ndeny = ["tag: money"]', "Write tag:NAME"),
    ],
)
def test_mistakes_are_refused(tmp_path, config, problem):
    (tmp_path / "manydoor.toml").write_text(config)
    with pytest.raises(Failure, match=problem):
        load_config(tmp_path)


def test_a_wrong_token_is_not_made_up_for_by_a_key(shop):
    keys = '[access]\nidentify_by = {}\nallow_without_token = ["*"]\n'
    sent = GivenCredentials({"X-Key": "marmalade"})
    guard = Guard(shop(keys.format('"X-Key"')))
    assert asyncio.run(guard.admit(None, credentials=sent)).unchecked_keys == ("x-key",)
    with pytest.raises(Unauthenticated, match="not valid"):
        asyncio.run(guard.admit("Bearer mistyped", credentials=sent))

    guard = Guard(shop(keys.format('["X-Key", "Authorization"]') + JWT))
    with pytest.raises(Unauthenticated, match="expired"):
        asyncio.run(guard.admit(f"Bearer {SIGNER.token(exp=1)}", credentials=sent))


def test_identify_by_alone_lets_nobody_in(shop):
    guard = Guard(shop('[access]\nidentify_by = "X-Key"'))
    with pytest.raises(Unauthenticated):
        asyncio.run(guard.admit(None, credentials=GivenCredentials({"X-Key": "marmalade"})))


def test_made_up_keys_share_one_rate_limit_and_spare_the_tokens(shop):
    guard = Guard(
        shop('[access]\nidentify_by = "X-Key"\nallow_without_token = ["*"]\ncalls_per_minute = 1'),
        token="the-shared-token",
    )
    asyncio.run(guard.admit(None, credentials=GivenCredentials({"X-Key": "one"})))
    with pytest.raises(RateLimited):
        asyncio.run(guard.admit(None, credentials=GivenCredentials({"X-Key": "two"})))
    assert asyncio.run(guard.admit("Bearer the-shared-token")).name == "token"


def test_doctor_reads_the_lists_of_callers_too(shop):
    app = shop(f'{JWT}allow = ["tag:mony"]\n[access.tokens.ci]\nenv = "CI"\nallow = ["shop_lok"]')
    findings = [finding for finding in lint(app.catalog.plugins(), app.config) if "matches" in finding]
    assert [finding.partition(":")[0] for finding in findings] == [
        "[access.jwt] allow",
        "[access.tokens.ci] allow",
    ]
