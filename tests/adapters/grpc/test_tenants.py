"""A typed method whose tool differs from one caller to the next."""

import pytest

from manydoor.testing import Stage
from manydoor_grpc.testing import Client

pytestmark = pytest.mark.slow

PLUGIN = """
from manydoor import Plugin


class Tenants(Plugin):
    def seen_by(self, caller):
        return by_tenant.get(caller.name, self)


plugin = Tenants("shop")
by_tenant = {"ada": Plugin("shop")}


@plugin.tool
def find() -> str:
    return "common"


@by_tenant["ada"].tool(name="find")
def find_for_ada() -> list[str]:
    return ["ada's", "own"]
"""
CONFIG = 'load = ["shop.py"]\naccess.tokens.ada.env = "ADA"'


def test_each_caller_gets_the_messages_of_its_own_tool(tmp_path):
    (tmp_path / "shop.py").write_text(PLUGIN)
    (tmp_path / "manydoor.toml").write_text(CONFIG)
    with Stage(tmp_path, {"ADA": "the-token-of-ada"}).serve("grpc=127.0.0.1:0") as server:
        for token, expected in [(server.token, b"common"), ("the-token-of-ada", b"own")] * 2:
            client = Client(server.addresses["grpc"], token)
            with client.channel:
                find = client.channel.unary_unary("/manydoor.tools.shop.Tools/Find")
                assert find(b"", metadata=client.metadata).endswith(expected)
