import copy
import html
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor import load_config
from manydoor._redaction import REDACTED, Redactor, Rules, known
from tests.core.redaction.corpus import cases

SECRETS, LOOKALIKES = cases("secrets.txt"), cases("lookalikes.txt")
DEFAULT = Redactor()
quick = settings(derandomize=True, max_examples=150, deadline=None)

PIECES = """password token Cookie Authorization api_key --secret session = : " ' \\ \\" & ; , ( ) [ ]
    { } < > @ :// Bearer hunter2 Zq8xK2mP9vL4nR7t [redacted] é sk- value | --- mysql -p name
    %3D %22 %70assword &quot; \\u003d \\n Harb0ur!x login( └"""
texts = st.lists(st.sampled_from([*PIECES.split(), " ", "\n", "\t", "\x1b[0m"]), max_size=14).map("".join)
values = st.recursive(
    texts | st.none() | st.booleans() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


def project(root):
    return Redactor.for_project(load_config(root))


def shape(value):
    if isinstance(value, dict | list):
        return type(value), [shape(item) for item in (value.values() if isinstance(value, dict) else value)]
    return str if isinstance(value, str) else value


@pytest.mark.parametrize("corpus", [SECRETS, LOOKALIKES], ids=["secrets", "look-alikes"])
def test_corpus(corpus):
    assert len(corpus) >= 200
    for case, expected, count in corpus:
        assert DEFAULT.data(case) == (expected, count)
        assert DEFAULT.data({"rows": [case]})[1] == count, case
        assert DEFAULT.data(expected) == (expected, 0)


def test_a_case_that_is_solved_leaves_the_list_of_unsolved_ones():
    assert [case for case, expected, _ in cases("unsolved.txt") if DEFAULT.data(case)[0] == expected] == []


@pytest.mark.parametrize("layout", [{"indent": 4}, {"ensure_ascii": False, "separators": (",", ":")}])
def test_json_in_a_string_loses_the_same_secrets_and_keeps_its_layout(layout):
    record = {"Name": "/prod/db", "Note": 'é "q"', "Type": "SecureString", "Value": 'a"é', "n": 1.50}
    text, expected = (json.dumps([one], **layout) for one in (record, record | {"Value": REDACTED}))
    assert DEFAULT.data({"stdout": text}) == ({"stdout": expected}, 1)


@pytest.mark.parametrize("text", ['{"token": "a1", "token": "b2"}', "[" * 5000 + '"token=a1"' + "]" * 5000])
def test_json_text_that_cannot_be_walked_is_still_redacted(text):
    assert DEFAULT.text(text)[0] == text.replace("a1", REDACTED).replace("b2", REDACTED)


def test_a_known_value_is_found_however_it_is_escaped():
    secret = 'p<ä"ss\\w0rd'
    twice = json.dumps(json.dumps(secret)[1:-1])[1:-1]
    for spelling in (twice, html.escape(secret), repr(secret.encode())[2:-1]):
        assert Redactor(Rules(values=[secret])).data([f"a {spelling} b"]) == ([f"a {REDACTED} b"], 1)


def test_the_corpus_as_one_long_text_from_many_threads():
    lines = [case for case in SECRETS if isinstance(case[0], str)]
    gap = "\n\n" + "." * 1500 + "\n"  # so that no case reads as a part of its neighbour's program
    text, expected = (gap.join(case[side] for case in lines) for side in (0, 1))
    with ThreadPoolExecutor(4) as pool:
        for clean, _ in pool.map(Redactor().text, [text] * 4):
            assert clean.splitlines() == expected.splitlines()


@quick
@given(values)
def test_data_keeps_its_shape_and_its_input_and_settles(value):
    original = copy.deepcopy(value)
    clean, count = DEFAULT.data(value)
    assert value == original
    assert shape(clean) == shape(value)
    assert clean != value if count else clean is value
    assert DEFAULT.data(clean) == (clean, 0)


@quick
@given(values, st.booleans())
def test_reading_the_json_text_first_misses_nothing(value, ascii_only):
    visits_every_string = Redactor(Rules(patterns=["(?!)"]))
    encoded = json.dumps(value, ensure_ascii=ascii_only)
    assert DEFAULT.data(value, encoded=encoded) == visits_every_string.data(value)


@quick
@given(texts, st.text(min_size=4).map("Ω{}Ω".format), texts)
def test_a_known_value_never_survives(before, secret, after):
    clean, _ = Redactor(Rules(values=[secret])).data({0: before + secret + after, 1: json.dumps(secret)})
    assert "Ω" not in clean[0]
    assert clean[1] == f'"{REDACTED}"'


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    [
        *(
            "a",
            '"',
            "\\",
            "password=",
            'password="',
            "password=a(",
            "://a:",
            "eyJ",
            "cookie=;",
            "a,password\n",
            "token Aa1",
            "mysql -p",
            "apiVersion: v1\ndata:\n ",
            "session: |\n ",
            "%2525",
            "password%3D",
            "&amp;",
            "token\n└ '",
            "Aa1!",
            '"password=" + ',
            'token = (\n"a"\n',
            "QUJD\n-----END PRIVATE" + " KEY-----\n",
            "a@",
            "login('Aa1xxxxx', ",
        ),
        "password: " + "a" * 250 + " ",
        "-----BEGIN PRIVATE" + " KEY-----",
    ],
    ids=lambda unit: unit[:14],
)
def test_awkward_text_hides_no_later_secret(unit):
    clean, _ = DEFAULT.text(unit * (100_000 // len(unit)) + "\n.\napi_key=hunter2")
    assert "hunter2" not in clean


def test_a_line_that_shows_one_more_secret_at_each_pass_is_hidden_to_its_end():
    clean, _ = DEFAULT.text("before\n" + "pi:x@tcp(12" * 500 + "\nafter")
    assert clean == f"before\npi:{REDACTED}\nafter"
    assert DEFAULT.text(clean) == (clean, 0)


def test_a_pattern_that_eats_on_from_the_marker_hides_the_whole_text():
    redactor = Redactor(Rules(patterns=[r"(?s)\].", "start"]))
    assert redactor.text("start" + "\nline" * 100)[0] == REDACTED


@pytest.mark.parametrize("name", ["authHeader", "pwdHash", "signingKeyPem", "credentialsJson", "jwtString"])
def test_a_name_that_goes_on_after_its_stem_still_announces_a_secret(name):
    secret = "Xk29fjq8Lm3zPq0w7RtY"
    assert DEFAULT.data({name: secret}) == ({name: REDACTED}, 1)
    assert DEFAULT.text(f"{name}: {secret}") == (f"{name}: {REDACTED}", 1)


@pytest.mark.parametrize("key", ["Authorization header", "Passcode*", "KEY *", "auth.value"])
def test_a_key_with_a_mark_or_a_word_after_its_stem_still_announces_a_secret(key):
    assert DEFAULT.data({key: "Xk29fjq8Lm3zPq0w7RtY"}) == ({key: REDACTED}, 1)


def test_rules():
    rules = Rules(keys=["ssn", "пароль"], patterns=[r"card (?P<secret>\d+)", r"ID-\d+"], keep=["game_token"])
    value = {"userSSN": "1", "пароль": "x", "gameToken": "hat", "note": "card 42 ID-7 ssn=a1 game_token=h4t"}
    note = f"card {REDACTED} {REDACTED} ssn={REDACTED} game_token=h4t"
    assert Redactor(rules).data(value) == (value | {"userSSN": REDACTED, "пароль": REDACTED, "note": note}, 5)


def test_a_bad_pattern_is_named():
    with pytest.raises(ValueError, match=r"'a\('"):
        Redactor(Rules(patterns=["a("]))


def test_enum_values_pass():
    assert DEFAULT.data({"token": "access", "secret": "x"}, keep={"access"})[0]["token"] == "access"


def test_secret_keys_stay_distinct():
    value = {"token=a1": 1, "token=b2": 2, f"token={REDACTED}": 3}
    clean, count = DEFAULT.data(value)
    assert (list(clean.values()), count) == ([1, 2, 3], 2)
    assert all(key.startswith(f"token={REDACTED}") for key in clean)


def test_what_is_not_json_is_refused():
    with pytest.raises(TypeError):
        DEFAULT.data({"a": {b"password=x"}})


def test_values_are_learnt_from_the_environment_and_dotenv_files(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "from-environ")
    monkeypatch.setenv("SHOP_PASSWORD_FILE", "/run/secrets/shop")
    (tmp_path / ".env").write_bytes(b'\xef\xbb\xbfAPI_KEY="first one/1"\r\nDB_PASSWORD=changeme\r\n')
    (tmp_path / ".env.production").write_text("DATABASE_URL=postgres://a:p%40ss-w0rd@db/x\nREGION=eu-west-1")
    (tmp_path / ".env.example").write_text("API_KEY=example-key-1")
    innocent = "changeme example-key-1 /run/secrets/shop eu-west-1"
    text = f"from-environ first one/1 first%20one%2F1 p@ss-w0rd {innocent}"
    assert project(tmp_path).text(text) == (f"{REDACTED} " * 4 + innocent, 4)


def test_an_edited_dotenv_is_learnt_and_the_old_value_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(known, "_REFRESH_SECONDS", 0)
    (tmp_path / ".env").write_text("SECRET=old-value-1")
    running = project(tmp_path)
    assert running.text("old-value-1 newer-value-2")[1] == 1
    (tmp_path / ".env").write_text("SECRET=newer-value-2")
    assert running.text("old-value-1 newer-value-2")[1] == 2


def test_a_secret_is_found_as_surely_among_many_names_as_among_few():
    """Where names stand close together, the words between them are read in another way."""
    busy = "10:15:02 INFO the token expired for user ann and the password check failed again\n" * 6
    calm = "10:15:02 INFO the order expired for user ann and the delivery check failed again\n" * 6
    for case, _, _ in SECRETS:
        if isinstance(case, str):
            among_many = DEFAULT.text(f"{busy}{calm}{case}\n{calm}{busy * 4}")[0]
            among_few = DEFAULT.text(f"{calm}{calm}{case}\n{calm}")[0]
            assert among_many[len(busy) :].startswith(among_few[len(calm) :])
