"""The same line can be a secret in a log or a file of settings, and a part of a program in source code."""

import json

import pytest

from manydoor._redaction import REDACTED, Redactor

DEFAULT = Redactor()
PROGRAM = "import sys\n\nclass Vault3Client:\n    def open(self):\n        {}\n        return None\n"
MINIFIED = "function(e){var t=e.a||e.b;return t&&this.c(t)};" * 8
PACKED = "k!a%(Q)x;=!b@cK~,a]T[rS?y8<K=Bq>:p^_+*j$" * 4


@pytest.mark.parametrize(
    "line",
    [
        "const session = db4Session;",
        "names = (Token, PseudoToken, Single3, Double3)",
        "# To authenticate() with Vault3Client, call it first.",
        "login_password: password",
        "password = 'P'",
        "user = {'password': 'LDAP'}",
        "errors['password'] = 'form.validation.required'",
        "schema = {'secret': ['url', 'ldap_password']}",
        "rule = {'token': 'variable-2'}",
        "KEY_DEVICE_PASSWORD = 'devicePassword'",
        "SETTING_STEP2_CA_PASSWORD = 'step2-ca-password'",
        "log('socket cookie:0x%xL')",
        "# It is done by Vault3Client!",
        "header_otp = 'X-Site-OTP'",
        "for (secret=start+size; more; ) {}",
        "# password: 4-byte",
        "auth_token = 'simple'",
        "PROXY_PASSWORD = 100, Kind.text",
        "x = 1  # the shared secret: g^y mod p",
        "api_secret = 'yyyy'",
        "password = 'md5'",
        "password_hash = 'hide'",
        "LDAP_PASSWORD = 'unicodePwd'",
        "span(user.password, '0123456789abcdefABCDEF')",
        "add_connection('a', 'shardname'); add_connection('b', 'shardname2')",
    ],
)
def test_a_part_of_a_program_passes(line):
    assert DEFAULT.text(PROGRAM.format(line))[1] == 0
    if "Vault3Client" not in line:
        assert DEFAULT.text(line)[1] > 0, "only the program around it should spare this line"


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("password = '{}'", "postgres"),
        ("password = '{}'", "secret"),
        ("password = '{}'", "monkey"),
        ("password = '{}'", "Springfield"),
        ("password = '{}'", "Password1"),
        ("DB_PASSWORD = '{}'", "adminpassword"),
        ("password = '{}'", "shop_password"),
        ("# htpasswd -b users ann {}", "Harb0urView"),
        ("SECRET_KEY = '{}'", "jwt-signing-secret"),
        ("connect(host, 'ann', '{}')", "Harbour2024"),
        ("# the password is {}", "Harbour2024"),
        ("# old login: ann / {}", "Harb0ur#24"),
        ("line = 'rabbitmqctl add_user ann {}'", "Harbour2024"),
        ("dsn = 'host=db password={} port=1'", "sys"),
        ('ENV = """\nDB_PASSWORD={}\n"""', "sys"),
        ('YAML = """\npassword: {}\n"""', "Harbour2024"),
    ],
)
def test_a_secret_in_a_program_is_hidden(line, secret):
    given, expected = (PROGRAM.format(line.format(value)) for value in (secret, REDACTED))
    assert DEFAULT.text(given) == (expected, 1)


@pytest.mark.parametrize("code", ["o.password=n}return o;", 'sign(a,b),on("size-events2",c);'])
def test_minified_code_passes(code):
    assert DEFAULT.text(MINIFIED + code + MINIFIED)[1] == 0


@pytest.mark.parametrize("code", ['o={password:"%s"};', 'get("/a?b=1&password=%s&c=1");'])
def test_a_literal_in_minified_code_is_hidden(code):
    given, expected = (MINIFIED + code % value + MINIFIED for value in ("swordfish", REDACTED))
    assert DEFAULT.text(given) == (expected, 1)


def test_packed_data_passes_unless_a_whole_name_announces_a_secret():
    assert DEFAULT.text(PACKED + "<5Pw:5p7d'Y>Dq4kab!x9 ")[1] == 0
    assert DEFAULT.text(PACKED + " password=5p7d")[1] == 1


def test_a_name_that_is_redacted_once_still_hides_its_other_values():
    value = [{"password": REDACTED}, {"password": "x"}]
    assert DEFAULT.data(value) == ([{"password": REDACTED}] * 2, 1)


CAPTIONS = {f"button_{letter}": f"Knopf {letter}" for letter in "ABCDEFGH"}


@pytest.mark.parametrize(
    ("value", "count"), [("Neues Kennwort", 0), ("Geslo", 0), ("密码", 0), ("swordfish", 1), ("Harb0ur!x", 1)]
)
def test_a_catalogue_keeps_its_captions_and_loses_its_secrets(value, count):
    catalogue = CAPTIONS | {"password": value}
    text = "".join(f"    '{key}' => '{item}',\n" for key, item in catalogue.items())
    assert (DEFAULT.data(catalogue)[1], DEFAULT.text(text)[1]) == (count, count)


def test_a_list_of_people_is_no_catalogue():
    people = [{"name": "Ann Lee", "city": "New York", "password": "Swordfish"}] * 20
    assert DEFAULT.data(people)[1] == DEFAULT.text(json.dumps(people, indent=1) + " ok")[1] == 20


MESSAGES = {"failed": "Das hat nicht geklappt.", "locked": "Bitte warte eine Minute."}
MORE_MESSAGES = MESSAGES | {"hint": "Schon ein Konto?", "welcome": "Gut, dass du da bist"}
GLOSSARY = {f"field_{letter}": "date du jour" if letter < "f" else "ville" for letter in "abcdefghijklmnop"}


@pytest.mark.parametrize(
    ("neighbours", "key", "value", "count"),
    [
        (MESSAGES, "password", "Falsches Kennwort.", 0),
        (MESSAGES, "password", "密码不对", 0),
        (MORE_MESSAGES, "new_password", "Neues Kennwort", 0),
        (GLOSSARY, "password", "mot de passe", 0),
        (GLOSSARY, "password", "adgangskode", 0),
        (MESSAGES, "password", "Correct horse battery", 1),
        (MORE_MESSAGES, "password", "correct horse battery", 1),
        (MORE_MESSAGES, "password", "Swordfish", 1),
        (MORE_MESSAGES | {"user": "ann"}, "password", "Correct horse battery", 1),
        (GLOSSARY, "password", "hunter2", 1),
        (GLOSSARY, "DB_PASSWORD", "correct horse battery", 1),
        (CAPTIONS, "DB_PASSWORD", "correct horse battery", 1),
        (dict.fromkeys(GLOSSARY, "enabled"), "password", "swordfish", 1),
    ],
)
def test_only_its_neighbours_tell_a_caption_from_a_passphrase(neighbours, key, value, count):
    record = neighbours | {key: value}
    text = "".join(f"    '{name}' => '{item}',\n" for name, item in record.items())
    assert (DEFAULT.data(record)[1], DEFAULT.text(text)[1]) == (count, count)
