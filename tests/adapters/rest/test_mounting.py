"""The door inside another program's ASGI app."""

import asyncio
import json

import httpx
import pytest
from fastapi import FastAPI

from manydoor import App, Plugin
from manydoor_rest import _asking
from manydoor_rest.door import asgi

TOKEN = "the-shared-token"
plugin = Plugin("shop")
plugin.tool(name="stock", read_only=True)(lambda: 4)
plugin.tool(name="wipe", destructive=True)(lambda: "wiped")


@pytest.fixture
def visit(tmp_path, monkeypatch):
    """Runs a coroutine function with a client of a FastAPI site that has the door at /agents."""
    monkeypatch.setenv("MANYDOOR_TOKEN", TOKEN)

    async def visit(use, config="", **options):
        (tmp_path / "manydoor.toml").write_text(config)
        async with App(tmp_path, plugins=[plugin], installed=False) as app:
            site = FastAPI()
            site.mount("/agents", asgi(app, **options))
            headers = {"authorization": f"Bearer {TOKEN}"}
            transport = httpx.ASGITransport(site)
            async with httpx.AsyncClient(transport=transport, base_url="http://localhost/agents") as web:
                web.headers.update(headers)
                await use(web)

    return lambda *arguments, **options: asyncio.run(visit(*arguments, **options))


def test_it_serves_below_its_mount_and_limits_the_rate(visit):
    async def use(web):
        assert (await web.post("/v1/tools/shop_stock")).json() == {"result": 4}
        assert (await web.get("/openapi.json")).json()["servers"] == [{"url": "/agents"}]
        assert (await web.get("/v1/tools", headers={"authorization": "Bearer wrong"})).status_code == 401
        limited = await web.post("/v1/tools/shop_stock")
        assert (limited.status_code, limited.json()["error"]["code"]) == (429, "unavailable")
        assert int(limited.headers["retry-after"]) >= 1

    visit(use, "access.calls_per_minute = 2")


def test_without_tokens_the_host_is_checked(visit):
    async def use(web):
        del web.headers["authorization"]
        assert (await web.get("/openapi.json")).json()["security"] == []
        assert (await web.post("/v1/tools/shop_stock", headers={"host": "other.example"})).status_code == 421

    visit(use, no_auth=True)


def test_a_refusal_leads_to_the_identity_provider(visit, tmp_path):
    async def use(web):
        refused = await web.get("/v1/tools", headers={"authorization": ""})
        metadata_url = refused.headers["www-authenticate"].partition("resource_metadata=")[2].strip('"')
        metadata = await web.get(metadata_url, headers={"authorization": ""})
        assert metadata.json()["authorization_servers"] == ["https://login.example"]

    visit(
        use, 'access.jwt = { issuer = "https://login.example", audience = "a", jwks = "http://127.0.0.1:1" }'
    )


def test_a_retry_expires(visit, monkeypatch):
    monkeypatch.setattr(_asking, "RETRY_SECONDS", -1)

    async def use(web):
        asked = (await web.post("/v1/tools/shop_wipe", headers={"manydoor-ask": "true"})).json()
        headers = {
            "manydoor-retry": asked["retry"],
            "manydoor-answers": json.dumps({"manydoor.approve": True}),
        }
        late = await web.post("/v1/tools/shop_wipe", headers=headers)
        assert "Make the call again" in late.json()["error"]["message"]

    visit(use)
