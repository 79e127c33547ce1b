"""Drives headless Chromium through the DevTools protocol, over a pair of pipes."""

import json
import os
import subprocess
from contextlib import contextmanager
from itertools import count

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-features=IsolateSandboxedIframes",  # One session then reaches into a page's frames.
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


@contextmanager
def chromium(program, folder):
    """Yield a tab of a new browser, whose own files go in a folder."""
    flags = [*FLAGS, f"--user-data-dir={folder}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    # Chromium reads commands from descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program, *flags]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    # It quits when its input is closed.
    with subprocess.Popen(command, **pipes) as process:
        yield Tab(process)


class Tab:
    def __init__(self, process):
        self.events = []
        self._process = process
        self._ids = count(1)
        self._unread = b""
        self._session = {}
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def send(self, method, **params):
        id = next(self._ids)
        message = {"id": id, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != id:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read1()
            assert chunk, "Chromium has ended."
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def seen(self, method):
        """Return the parameters of each event of a kind since the page was opened."""
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, url, width=1280, height=900):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)
        self.events.clear()
        loader = self.send("Page.navigate", url=url)["loaderId"]
        self.send("Page.setLifecycleEventsEnabled", enabled=True)
        while not any(
            (event["name"], event["loaderId"]) == ("load", loader)
            for event in self.seen("Page.lifecycleEvent")
        ):
            self._receive()

    def newest_frame(self):
        """Return the frame that was loaded last. To be clicked in, it must be at the page's top left."""
        return Frame(self, self.seen("Runtime.executionContextCreated")[-1]["context"]["id"])

    def evaluate(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"
        )

    def click(self, selector, text=""):
        """Click with the mouse on the first element that matches a selector and holds a text."""
        x, y = self.evaluate(f"""{{
            const all = [...document.querySelectorAll({json.dumps(selector)})];
            const element = all.find(e => e.textContent.includes({json.dumps(text)}));
            element.scrollIntoView({{block: "center"}});
            const box = element.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2];
        }}""")
        for type in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=type, x=x, y=y, button="left", clickCount=1)

    def press(self, key):
        pressed = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
        self.send("Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" else "", **pressed)
        self.send("Input.dispatchKeyEvent", type="keyUp", **pressed)


class Frame(Tab):
    def __init__(self, tab, context):
        self._tab = tab
        self._context = context

    def send(self, method, **params):
        inside = {"contextId": self._context} if method == "Runtime.evaluate" else {}
        return self._tab.send(method, **params, **inside)
