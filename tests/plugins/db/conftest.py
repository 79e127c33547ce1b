import pytest

from tests.plugins.db.shops import open_shop

SERVERS = {"psycopg": "postgresql", "psycopg2": "postgresql", "asyncpg": "postgresql", "pymysql": "mariadb"}


@pytest.fixture(scope="session")
def shops(request, tmp_path_factory):
    """Returns the shop that a driver reaches. The drivers of one server share its tables."""
    opened = {}

    def shop_of(driver):
        if driver not in opened:
            server = request.getfixturevalue(SERVERS[driver]) if driver in SERVERS else None
            opened[driver] = open_shop(driver, server, tmp_path_factory.mktemp(driver))
        return opened[driver]

    yield shop_of
    for shop in opened.values():
        shop.close()


@pytest.fixture
def shop(request, shops, monkeypatch):
    shop = shops(request.param)
    shop.stand_in_for_the_boot(monkeypatch)
    return shop
