"""Seeded texts that are full of secret-like words, in which no two lines are alike."""

import json
import random
import string
import uuid

USERS = ("ann", "root", "deploy", "j.okafor", "mei", "svc-backup", "admin", "lars")
PATHS = ("orders", "account/profile", "search", "cart/items", "reports/daily")


class Draw(random.Random):
    def id(self, length):
        return "".join(self.choices(string.ascii_letters + string.digits, k=length))

    def hex(self, length):
        return self.randbytes(length // 2).hex()

    def uuid(self):
        return str(uuid.UUID(bytes=self.randbytes(16), version=4))

    def user(self):
        return f"{self.choice(USERS)}{self.choice(['', self.randrange(1000)])}"

    def address(self):
        return ".".join(map(str, self.randbytes(4)))

    def time(self):
        return f"{self.randrange(24):02}:{self.randrange(60):02}:{self.randrange(60):02}"


def plain_line(draw):
    return f"2026-03-01 {draw.time()} INFO order {draw.randrange(10**6)} was sent to {draw.user()}"


def sshd_line(draw):
    user, address, port = draw.user(), draw.address(), draw.randrange(1024, 65536)
    messages = (
        f"Failed password for {user} from {address} port {port} ssh2",
        f"Failed password for invalid user {user} from {address} port {port} ssh2",
        f"pam_unix(sshd:auth): authentication failure; uid=0 tty=ssh rhost={address} user={user}",
        f"pam_unix(sshd:session): session opened for user {user} by (uid=0)",
        f"Connection closed by {address} [preauth]",
    )
    return f"Mar  1 {draw.time()} web sshd[{draw.randrange(32768)}]: {draw.choice(messages)}"


def application_line(draw):
    messages = (
        f"login ok user={draw.user()} session={draw.hex(32)} token={draw.id(24)}",
        f"password check failed for user {draw.user()} attempt={draw.randrange(6)}",
        f"token expired user={draw.user()} token_id={draw.randrange(10**6)} session_id={draw.uuid()}",
        f"refreshed access_token={draw.id(32)} token_type=bearer expires_in=3600",
        f"password reset requested user={draw.user()} auth=password session=none",
    )
    return f"2026-03-01 {draw.time()} INFO auth: {draw.choice(messages)} ip={draw.address()}"


def row(draw):
    return {
        "time": f"2026-03-01T{draw.time()}Z",
        "event": draw.choice(["password login", "token refreshed", "session ended"]),
        "user": draw.user(),
        "session_id": draw.uuid(),
        "token": draw.id(24),
        "token_type": "bearer",
    }


def json_line(draw):
    return json.dumps(row(draw))


def access_line(draw):
    queries = (
        f"token={draw.id(24)}&page={draw.randrange(90)}",
        f"api_key={draw.hex(32)}&q=red%20shoes",
        f"next=%2Fcart&session={draw.hex(20)}",
        f"page_token={draw.id(16)}",
    )
    request = f"GET /{draw.choice(PATHS)}?{draw.choice(queries)} HTTP/1.1"
    return f'{draw.address()} - - [01/Mar/2026:{draw.time()} +0000] "{request}" 200 {draw.randrange(9000)}'


def logfmt_line(draw):
    message = draw.choice(["token validated", "invalid password", "session created for user"])
    fields = (
        f'authorization="Bearer {draw.id(30)}"',
        f"csrf_token={draw.id(20)}",
        f"api_key=key_{draw.id(12)}",
        "password=***",
    )
    request = f"user={draw.user()}@example.com request_id={draw.hex(16)}"
    return f'ts={draw.time()} level=info msg="{message}" {request} {draw.choice(fields)}'


def prose_line(draw):
    messages = (
        f"Issued token {draw.id(28)} to {draw.user()}",
        f"Session {draw.uuid()} expired",
        f"User {draw.user()} changed password from {draw.address()}",
        f"Invalid token for client {draw.hex(8)}: signature mismatch",
    )
    return f"{draw.time()} [auth] {draw.choice(messages)}"


def request_line(draw):
    form = {"username": draw.user(), "password": f"{draw.id(6)}{draw.choice('!$_')}x", "remember": True}
    return f"[{draw.time()}] DEBUG POST /login data={form} Cookie: sessionid={draw.hex(32)}; theme=dark"


LINES = {
    "a plain log": plain_line,
    "an sshd log": sshd_line,
    "an app's auth log": application_line,
    "JSON lines": json_line,
    "an access log": access_line,
    "logfmt": logfmt_line,
    "tokens in prose": prose_line,
    "requests with passwords and cookies": request_line,
}


def lines(make_line, size):
    """About `size` characters of lines."""
    draw, made, length = Draw(size), [], 0
    while length < size:
        made.append(make_line(draw) + "\n")
        length += len(made[-1])
    return "".join(made)


def listed_lines(size):
    """An app's auth log of about `size` characters, as a list of strings."""
    return lines(application_line, size).splitlines()


def rows(size):
    """Dicts whose JSON has about `size` characters."""
    draw = Draw(size)
    return [row(draw) for _ in range(size // len(json_line(draw)))]
