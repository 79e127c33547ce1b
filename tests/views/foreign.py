"""A stdio server with a view, whose page is foreign.html in the working folder."""

import json
import sys
from pathlib import Path

PLACE = {"city": "Zürich", "_notice": "its own"}
URI = "ui://page.html"
RESULTS = {
    "find.place": {"content": [{"type": "text", "text": json.dumps(PLACE)}], "structuredContent": PLACE},
    "name": {"content": [{"type": "text", "text": '{"as": "text"}'}]},
    "password": {"content": [{"type": "text", "text": "3"}], "structuredContent": {"result": 3}},
}


def tool(name, ui):
    hints = {"readOnlyHint": True}
    return {"name": name, "inputSchema": {"type": "object"}, "annotations": hints, "_meta": {"ui": ui}}


def result_of(method, params):
    match method:
        case "initialize":
            return {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}, "resources": {}},
                "serverInfo": {"name": "maps", "version": "1"},
            }
        case "tools/list":
            for_views = [tool(name, {"visibility": ["app"]}) for name in ("name", "password")]
            return {"tools": [tool("find.place", {"resourceUri": URI}), *for_views]}
        case "tools/call":
            return RESULTS[params["name"]]
        case "resources/list":
            return {"resources": [{"uri": "maps://tiles", "name": "tiles"}]}
        case "resources/read":
            text = Path("foreign.html").read_text("utf-8") if params["uri"] == URI else "two\nlines"
            return {"contents": [{"uri": params["uri"], "text": text}]}
    return None


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = result_of(message["method"], message.get("params"))
            outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown."}}
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}), flush=True)
