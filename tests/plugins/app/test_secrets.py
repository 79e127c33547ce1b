import re
from types import SimpleNamespace
from uuid import UUID

import pytest

from manydoor import Redactor
from manydoor_app._columns import SecretColumns
from manydoor_app._secrets import without_secrets


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PASSWORD_HASHERS", ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]),
        ("SECRETS_BACKEND", "shop.vault.FileBackend"),
        ("SECRETS_DIR", "/run/secrets"),
        ("SECRET_LENGTH", "32"),
        ("SIGNING_CERT_KEY", "certs/shop.pem"),
        ("RATELIMIT_KEY", "user_or_ip"),
        ("CACHE_KEY", "shop.cache.make_key"),
        ("PROXY_AUTH", "basic"),
        ("REST_AUTH", {"SERIALIZER": "shop.api.LoginSerializer", "ALGORITHM": "HS256", "PREFIX": "Bearer"}),
    ],
)
def test_a_value_that_only_sounds_secret_stays(name, value):
    assert without_secrets(name, value, Redactor()) == value


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("SECRET_KEY", "dev", "dev"),
        ("SECRET_KEY", "my.little.key", "little"),
        ("SECRET_KEY_FALLBACKS", ["banana"], "banana"),
        ("DB_PASS", "postgres", "postgres"),
        ("HASH_SALT", "banana", "banana"),
        ("MAPS_KEY", "qzkxwvbnmtrp", "qzkx"),
        ("MAPS_KEY", "supersecret", "supersecret"),
        ("MAPS_KEY", "/Zq8xK2mV7/nB4cT1w", "Zq8x"),
        ("BASIC_AUTH", ["admin", "banana"], "banana"),
        ("BASIC_AUTH", {"admin": "banana"}, "banana"),
        ("BASIC_AUTH", "admin:banana", "banana"),
        ("DATABASES", {"default": {"PASSWORD": "postgres"}}, "postgres"),
    ],
)
def test_a_secret_goes_even_if_it_is_a_plain_word(name, value, secret):
    assert secret not in str(without_secrets(name, value, Redactor()))


@pytest.mark.parametrize(
    ("column", "value", "is_secret"),
    [
        ("user_password_hash", "hunter2", True),
        ("refreshToken", "abcdefgh", True),
        ("ping_key", "Zk3jd8Qp0vXw2LmN", True),
        ("token", UUID(int=7), True),
        ("translation_key", UUID(int=7), False),
        ("key", "uploads/2027/report-final.pdf", False),
        ("token_expiration", "2027-01-02 10:00:00.123456", False),
        ("api_channel.value", "o.Zk3jd8Qp0vXw2LmN", True),
        ("api_channel.value", "operations@example.org", False),
        ("monkey", "Zk3jd8Qp0vXw2LmN", False),
    ],
)
def test_which_columns_hold_credentials(tmp_path, column, value, is_secret):
    columns = SecretColumns(SimpleNamespace(root=tmp_path, redactor=Redactor()), "db_query")
    table, _, name = column.rpartition(".")
    assert columns.is_secret(table, name, str(value)) is is_secret
    assert re.search(columns.suspects, f"{table}.{name}") or not is_secret
