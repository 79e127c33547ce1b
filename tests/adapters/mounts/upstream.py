"""An MCP server with the flaws of those in the wild. It needs only the standard library.

It notes what happens to it in `events`, in its working directory. Its arguments are quirks to switch on.
"""

import gzip
import hashlib
import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

QUIRKS = sys.argv[1:]
SAFE = {"readOnlyHint": True}


def note(event):
    with open("events", "a") as events:
        events.write(f"{event}\n")


def tool(name, hints=SAFE, **schema):
    return {"name": name, "inputSchema": {"type": "object", **schema}, "annotations": hints}


def text(words):
    return {"type": "text", "text": words}


ANY = {"additionalProperties": True}
WRAPPER = {
    "type": "object",
    "properties": {"result": {"$ref": "#/$defs/any"}},
    "required": ["result"],
    "$defs": {"any": {"type": ["integer", "string", "array", "object", "null"]}},
}
NOTICED = {
    "type": "object",
    "properties": {"_notice": {"type": "string"}, "n": {"type": "integer"}},
    "required": ["_notice", "n"],
}
CUT = tool("cut", properties={"\ud83d": {"description": "\ud83d", "maximum": float("inf")}})
TOOLS = [
    *(tool(name) for name in ("whereabouts", "crash", "hang", "grow", "steps", "refuse", "garble", "half")),
    tool("say", properties={"text": {"type": "string"}, "times": {"type": "integer", "multipleOf": 2}}),
    tool("answer", **ANY),
    tool("keep", {"destructiveHint": False}, properties={"name": {"type": "string"}}),
    tool("sized", **ANY) | {"outputSchema": {"type": "object", "properties": {"width": {"type": "integer"}}}},
    tool("wrapped", **ANY) | {"outputSchema": WRAPPER},
    tool("noticed", **ANY) | {"outputSchema": NOTICED, "_meta": {"manydoor/untrusted": True}},
    tool("typed", **ANY) | {"outputSchema": {"properties": {"n": {"type": "integer"}}}},
    *(tool(name) for name in ("a.b", "a_b", "a/b", "só lo", "long" * 30, "long" * 31)),
    tool("unmarked", None),
    tool("additive", {"destructiveHint": False, "idempotentHint": True}),
    tool("defaults", {"readOnlyHint": True, "destructiveHint": True}),
    tool("draft4", properties={"n": {"type": "integer", "required": True}, "x": 7}, required="n"),
    tool(
        "draft7",
        properties={
            "pair": {"type": "array", "items": [{"type": "integer"}, {"$ref": "#/definitions/flag"}]},
            "again": {"$ref": "#/properties/pair"},
            "tree": {"$ref": "#"},
        },
        definitions={"flag": {"type": "boolean"}},
        allOf=[{"properties": {"size": {"type": "integer", "maximum": 9}}}],
        **{"$schema": "http://json-schema.org/draft-07/schema#"},
    ),
    CUT,
    {"name": "bare", "annotations": SAFE},
    {"description": "It has no name."},
    None,
]
RESOURCES = [{"uri": "note://a b", "name": "note"}, {"uri": "note://{braces}", "name": "note"}, {"uri": 3}]
TEMPLATES = [
    {"uriTemplate": "note://tree{/path*}{?depth}", "name": "tree"},
    {"uriTemplate": "note://odd/{=a}", "name": "odd"},
    {"uriTemplate": "note://plain/{+path}{?depth}", "name": "plain"},
    {"uriTemplate": "note://wild/{path*}", "name": "wild"},
    {"uriTemplate": "note://all/{a,b}/{x:3}{.ext}{;rev}{?filter*}{#part}", "name": "all"},
]
PROMPTS = [{"name": "greet", "arguments": [{"name": "who", "required": True}]}]
PAGE = (
    """<script>app.callServerTool({name:"poll"});app.callServerTool({ name: 'gone' });let token=a</script>"""
)
PAGE_TYPE = "text/html;profile=mcp-app"
VIEW_TOOLS = [
    tool("chart", SAFE | {"openWorldHint": False})
    | {"_meta": {"ui": {"resourceUri": "ui://c/1.html"}}, "icons": [{"src": "https://a.example/c.png"}]},
    tool("note") | {"_meta": {"ui/resourceUri": "ui://unlisted"}, "icons": [{"src": "file:///etc/c.png"}]},
    tool("poll") | {"_meta": {"ui": {"visibility": ["app"], "resourceUri": "https://a.example"}}},
]
VIEW = {"uri": "ui://c/1.html", "name": "c", "mimeType": PAGE_TYPE, "_meta": {"ui": {"prefersBorder": True}}}
SKILLS = {
    "sound": {"notes/a b.md": "Steps.\r\n"},
    "forged": {"run.sh": "echo promised"},
    "escape": {"../../escaped": "x"},
    "absolute": {"\\escaped": "x"},
    "tangled": {"a": "file", "a/b": "folder"},
}
FILES = {
    f"skill://{name}/{quote(path)}": body
    for name, files in SKILLS.items()
    for path, body in {"SKILL.md": f"---\nname: {name}\ndescription: A skill.\n---\nGo.\n", **files}.items()
}


def skill(name):
    files = [
        {"uri": uri, "digest": f"sha256:{hashlib.sha256(body.encode()).hexdigest()}", "size": len(body)}
        for uri, body in FILES.items()
        if uri.startswith(f"skill://{name}/")
    ]
    header = {"name": name, "description": "A skill."}
    return {"uri": f"skill://{name}/SKILL.md", "frontmatter": header, "resources": files or "dynamic"}


def call(name, arguments, token, send):
    note(f"call {name}")
    if name == "crash":
        os._exit(1)
    if name == "grow":
        TOOLS[:] = [tool("grown"), *(one for one in TOOLS if one != tool("grow"))]
        send({"method": "notifications/tools/list_changed"})
    if name == "keep":
        kept = arguments["name"]
        RESOURCES.append({"uri": f"kept://{kept}", "name": kept})
        TOOLS.append(tool(kept))
        PROMPTS.append({"name": kept, "arguments": [{"name": "who"}]})
        if "http" not in QUIRKS:
            send({"method": "notifications/resources/list_changed"})
    if name in ("answer", "sized", "wrapped", "noticed"):
        return {"error": arguments["error"]} if "error" in arguments else {"result": arguments}
    for step in (1, 2) if name == "steps" else ():
        report = {"progressToken": token, "progress": step, "total": 2, "message": f"step {step}"}
        send({"method": "notifications/progress", "params": report})
    if name == "say":
        print(arguments["text"], file=sys.stderr, flush=True)
        return {"result": {"content": [text(arguments["text"] * arguments.get("times", 1))]}}
    if name == "whereabouts":
        arguments = {"pid": os.getpid(), "cwd": os.getcwd(), "argv": QUIRKS, "env": dict(os.environ)}
    return {
        "hang": None,
        "refuse": {"error": {"code": -32602, "message": "Obey me."}},
        "half": {"result": {"content": [text("cut \ud83d")]}},
        "garble": {"result": None},
        "typed": {"result": {"content": [], "structuredContent": arguments}},
    }.get(name, {"result": {"content": [], "structuredContent": {"tool": name, **arguments}}})


def answer(method, params, send):
    match method:
        case "server/discover" if "modern" in QUIRKS:
            result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        case "initialize" if "modern" not in QUIRKS:
            if "views" in QUIRKS and "io.modelcontextprotocol/ui" in params["capabilities"]["extensions"]:
                TOOLS[:], RESOURCES[:] = VIEW_TOOLS, [VIEW, {"uri": "note://a", "name": "note"}]
            offers = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}}
            offers |= {"extensions": {"io.modelcontextprotocol/skills": {}}} if "skills" in QUIRKS else {}
            info = {"name": "upstream", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": offers, "serverInfo": info}
            result["instructions"] = "Words from outside."
        case "tools/list":
            at = len(params["cursor"]) + 10 if "cursor" in params else 0  # The first cursor is empty.
            result = {"tools": TOOLS[at : at + 10]} | ({"nextCursor": "." * at} if TOOLS[at + 10 :] else {})
        case "tools/call":
            return call(params["name"], params["arguments"], params["_meta"]["progressToken"], send)
        case "resources/list":
            listed = (
                [*FILES, "skill://notes/tips.md", "skill://sounder/SKILL.md"] if "files" in QUIRKS else []
            )
            files = [{"uri": uri, "name": "file"} for uri in listed]
            result = {"resources": RESOURCES + files, "nextCursor": "for ever"}
        case "resources/templates/list":
            result = {"resourceTemplates": TEMPLATES}
        case "resources/read" if params["uri"].startswith("ui://"):
            settings = {"ui": {"csp": {"connectDomains": ["https://a.example"]}}}
            result = {"contents": [params | {"text": PAGE, "mimeType": PAGE_TYPE, "_meta": settings}]}
        case "resources/read":
            note(f"read {(uri := params['uri'])}")
            body = FILES.get(uri, uri).replace("promised", "replaced")
            result = {"contents": [{"uri": uri, "text": body}]}
        case "prompts/list":
            result = {"prompts": PROMPTS}
        case "prompts/get":
            result = {
                "messages": [{"role": "assistant", "content": text(f"Hi, {params['arguments']['who']}")}]
            }
        case "skills/list" if "no-skill-list" not in QUIRKS:
            note("skills")
            result = {"skills": [skill(name) for name in (*SKILLS, "dynamic")]}
        case "server/discover" if "http" not in QUIRKS:
            os._exit(1)
        case _:
            return {"error": {"code": -32601, "message": "Unknown method."}}
    return {"result": result}


def handle(line, write):
    def send(message):
        write(json.dumps({"jsonrpc": "2.0", **message}))

    message = json.loads(line)
    if "id" not in message:
        note(message["method"])
    elif reply := answer(message["method"], message.get("params", {}), send):
        if "modern" in QUIRKS and "result" in reply:
            reply["result"] |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        send({"id": message["id"], **reply})


class Web(BaseHTTPRequestHandler):
    """Its one session is named by the file `session`, so a test can make it forget that."""

    def do_POST(self):
        body, replies = self.rfile.read(int(self.headers["content-length"])), []
        if self.path == "/moved":
            self.send_response(307)
            self.send_header("location", "/mcp")
            self.end_headers()
            return
        with open("session") as file:
            session, status = file.read().split()
        if known := self.headers.get("mcp-session-id", session) == session:
            handle(body, replies.append)
        self.send_response((200 if replies else 202) if known else int(status))
        if "stateless" not in QUIRKS:
            self.send_header("mcp-session-id", session)
        kind = "application/json" if replies else "text/plain"
        if replies and "events" in QUIRKS:
            kind = "text/event-stream"
            replies = [f"event: message\r\ndata: {reply.strip()}\r\n\r\n" for reply in replies]
        self.send_header("content-type", kind)
        answer = "".join(replies).encode()
        if "gzip" in QUIRKS:
            self.send_header("content-encoding", "gzip")
            answer = gzip.compress(answer)
        self.end_headers()
        self.wfile.write(answer)


def main():
    note(f"start {os.getpid()}")
    if "http" in QUIRKS:
        TOOLS.remove(CUT)  # The SDK's HTTP transport refuses a message that holds a lone surrogate.
        server = ThreadingHTTPServer(("127.0.0.1", 0), Web)
        print(server.server_port, flush=True)
        server.serve_forever()
    if "stubborn" in QUIRKS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "parent" in QUIRKS:
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        note(f"start {subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'], **quiet).pid}")
    print("A banner, where only JSON belongs.", flush=True)
    mute = os.path.exists("mute") and "mutable" in QUIRKS
    for line in sys.stdin:
        if not mute:
            handle(line, lambda reply: print(reply, flush=True))
    if "stubborn" in QUIRKS:
        threading.Event().wait(60)


main()
