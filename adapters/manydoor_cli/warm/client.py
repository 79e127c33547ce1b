"""Hands a command to the project's warm process, if there is one.

Every command imports this module, and a warm one no other, so it uses only what Python has loaded anyway and
modules that are written in C. The process answers in single bytes, which are named below.
"""

import marshal
import os
import sys

WAIT = b"."
"""It is alive, and running another command."""
BUSY = b"B"
"""The other command is taking long."""
READY = b"R"
"""Send the request. This comes again if the process replaces itself."""
COLD = b"C"
"""Nothing has run, and nothing will."""
STARTED = b"S"
"""From here on the command may have run."""
EXITED = b"X"
"""The exit status follows."""
INTERRUPT = b"!"
"""Sent to the process, for each Ctrl-C or SIGTERM."""

SERVER_FLAG = "--as-warm-process"
"""The first word of the process's own command line, which is otherwise started as any command is."""
PROCESS_NAME = "commands"
ASKED_FILE = "asked"
"""It exists after `manydoor up`. Without it, the process runs only the calls of mounts."""
LENGTH_BYTES = 4

_WARM_COMMANDS = ("tools", "resources", "prompts")
_OPTIONS_WITH_VALUES = ("--project", "--load", "--format", "--json", "--output", "-o", "--timeout")
_CALLERS_OWN_FILES = ("/dev/fd/", "/proc/self/", "/dev/tty")
# A path's digest is its remainder by this prime, since `hashlib` is slow to import. The prime is far from any
# power of two. With one that is near, paths that differ in just two characters can have the same digest.
_DIGEST_PRIME = 11_400_714_819_323_198_549
_PRIVATE_FOLDER = 0o40700
_SETGID = 0o2000
_PIPE_OR_SOCKET = (0o010000, 0o140000)
_FILE_TYPE = 0o170000
_SILENCE_SECONDS = 10
_ATTEMPTS = 50  # A process that replaces itself hangs up on all who are waiting.
_CHUNK_BYTES = 1024 * 1024  # All that a pipe can hold.
_CANCELLED = 130


class Lost(Exception):
    """The process ended during the command."""


def is_allowed() -> bool:
    """Whether this command may start and use warm processes."""
    return os.name == "posix" and os.environ.get("MANYDOOR_WARM") != "0"


def folder_of(root: str) -> str:
    """The folder of a project's warm processes.

    No variable moves it, since a command with another environment must find the same ones.
    """
    digest = int.from_bytes(os.fsencode(root)) % _DIGEST_PRIME
    return f"{_users_folder()}/{digest:016x}"


def launcher() -> list[str] | None:
    """The words that start this program again in the same way, if they can be told."""
    count = len(sys.orig_argv) - len(sys.argv[1:])
    if count < 2 or sys.orig_argv[count:] != sys.argv[1:]:
        return None
    return [sys.executable, *sys.orig_argv[1:count]]


def operands(words: list[str]) -> list[str]:
    """The words that are no options. Only the first three are sure: command, verb and name."""
    before = ["", *words]
    return [
        word
        for previous, word in zip(before, words, strict=False)
        if not word.startswith("-") and previous not in _OPTIONS_WITH_VALUES
    ]


def values_of(option: str, words: list[str]) -> list[str]:
    """Each value that the words give an option."""
    values = []
    for previous, word in zip(["", *words], words, strict=False):
        if previous == option:
            values.append(word)
        elif word.startswith(f"{option}="):
            values.append(word.partition("=")[2])
    return values


def cold_warning(reason: str) -> str:
    """The line that tells of a command which runs cold though the warm process is up."""
    return f"warning: This command runs apart from the warm process and its plugin state: {reason}.\n"


def run_warm(words: list[str]) -> int | None:
    """Run a command in the warm process, and return its exit status. None means that it is to run cold.

    Raises:
        Lost: The command may have run, and must not be repeated.
    """
    command, _, name, *_ = [*operands(words), "", "", ""]
    if command not in _WARM_COMMANDS or not is_allowed() or values_of("--connect", words):
        return None
    try:
        folder = _find_folder(words)
    except OSError:  # No process has ever been started, or the working folder is gone.
        return None
    if folder is None:
        return None
    is_asked = os.path.exists(f"{folder}/{ASKED_FILE}")
    plugin = name.replace(":", "_").partition("_")[0]
    if not is_asked and not os.path.exists(f"{folder}/mount-{plugin}.sock"):
        return None
    outcome = _hand_over(folder, words)
    if isinstance(outcome, int):
        return outcome
    if outcome and is_asked:
        _write_stderr(outcome.encode())
    return None


def _users_folder() -> str:
    return f"/tmp/manydoor-{os.geteuid()}"


def _find_folder(words: list[str]) -> str | None:
    """The folder of the nearest process. That process checks that the project is really its own."""
    status = os.lstat(_users_folder())
    if status.st_uid != os.geteuid() or status.st_mode & ~_SETGID != _PRIVATE_FOLDER:
        return None
    # After a tool's name, --project may be the tool's own flag.
    for start in [*reversed(values_of("--project", words)), "."]:
        root = os.path.realpath(start)
        while True:
            if os.path.exists(f"{folder_of(root)}/{PROCESS_NAME}.sock"):
                return folder_of(root)
            if root == "/" or os.path.exists(f"{root}/manydoor.toml"):
                break
            root = os.path.dirname(root)
    return None


def _hand_over(folder: str, words: list[str]) -> int | str:
    """Return the exit status, or else what to say, if anything, before the command runs cold."""
    import _socket

    if launcher() is None:
        return cold_warning("it was not started as a program")
    if any(file in word for word in words for file in _CALLERS_OWN_FILES):
        return cold_warning("it names a file that only its own process can open")
    _fill_closed_streams()
    for _ in range(_ATTEMPTS):
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            connection.settimeout(_SILENCE_SECONDS)
            connection.connect(f"{folder}/{PROCESS_NAME}.sock")
            outcome = _Exchange(connection, words).run()
        except (ConnectionRefusedError, FileNotFoundError):
            return _news_of_loss(folder)
        except OSError as error:
            return cold_warning(f"that process cannot be reached ({error})")
        finally:
            connection.close()
        if outcome is not None:
            return outcome
    return cold_warning("that process keeps starting again")


def _news_of_loss(folder: str) -> str:
    """What the first command after the end of a process is told."""
    try:
        os.unlink(f"{folder}/{PROCESS_NAME}.state")
    except OSError:
        return ""
    return (
        "warning: The warm process has ended, and its plugin state is gone. `manydoor up` starts another.\n"
    )


def _fill_closed_streams() -> None:
    """Give a closed standard stream the null device, as a cold command does."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _write_stderr(data: bytes) -> bool:
    """Write all of `data`, or return False."""
    try:
        while data:
            data = data[os.write(2, data) :]
    except OSError:
        return False
    return True


class _Exchange:
    """One connection to the process."""

    def __init__(self, connection: "_socket.socket", words: list[str]) -> None:
        self._connection = connection
        self._words = words
        self._has_sent = False
        self._has_started = False
        self._is_interrupted = False
        self._has_lost_output = False
        # A program that a plugin starts inherits stderr, and may outlive the command. Whoever reads our pipe
        # would wait for it, so it gets another pipe, from which we copy.
        is_piped = os.fstat(2).st_mode & _FILE_TYPE in _PIPE_OR_SOCKET
        self._relay = os.pipe() if is_piped else ()
        self._relays_stdout = is_piped and os.path.sameopenfile(1, 2)

    def run(self) -> int | str | None:
        """As `_hand_over`, or None if the process hung up before the command started.

        Raises:
            Lost: It hung up later than that.
        """
        import _signal  # type: ignore[import-not-found]

        numbers = (_signal.SIGINT, _signal.SIGTERM)
        handlers = {number: _signal.signal(number, self._on_signal) for number in numbers}
        try:
            outcome = self._converse()
        finally:
            for number, handler in handlers.items():
                _signal.signal(number, handler)
            self._copy_output()
            for descriptor in self._relay:
                os.close(descriptor)
        if isinstance(outcome, int):
            return outcome or int(self._has_lost_output)
        if self._is_interrupted:
            return _CANCELLED
        if outcome is None and self._has_started:
            raise Lost
        return outcome

    def _converse(self) -> int | str | None:
        try:
            while message := self._receive():
                if message == READY and not self._is_interrupted:
                    self._send_request()
                elif message == STARTED:
                    self._has_started = True
                elif message == EXITED:
                    return self._connection.recv(1)[0]
                elif message == BUSY:
                    return cold_warning("that process is busy with another command")
                elif message != WAIT:
                    return ""
        except (ConnectionError, IndexError):
            pass
        except OSError:
            if not self._has_started:  # After that, no error may lead to a cold run.
                raise
        return None

    def _receive(self) -> bytes:
        """The next byte. Once the request is sent, the wait has no limit, and output is copied meanwhile."""
        if self._has_sent and self._relay:
            import select

            messages = self._connection.fileno()
            while messages not in select.select([messages, self._relay[0]], [], [])[0]:
                self._copy_output()
        return self._connection.recv(1)

    def _send_request(self) -> None:
        import _socket

        umask = os.umask(0)
        os.umask(umask)
        request = marshal.dumps((launcher(), sys.path, self._words, dict(os.environ), os.getcwd(), umask))
        descriptors = [0, 1, 2]
        if self._relay:
            reading, writing = self._relay
            os.set_blocking(reading, False)
            descriptors = [0, writing if self._relays_stdout else 1, writing, reading]
        rights = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in descriptors)
        length = len(request).to_bytes(LENGTH_BYTES)
        self._connection.settimeout(None)
        self._connection.sendmsg([length], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
        self._connection.sendall(request)
        self._has_sent = True

    def _copy_output(self) -> None:
        if self._has_sent and self._relay:
            try:
                is_written = _write_stderr(os.read(self._relay[0], _CHUNK_BYTES))
            except BlockingIOError:
                return
            self._has_lost_output |= self._relays_stdout and not is_written

    def _on_signal(self, number: int, frame: object) -> None:
        self._is_interrupted = True
        if not self._has_sent:
            raise SystemExit(_CANCELLED)
        try:
            self._connection.send(INTERRUPT)
        except OSError:
            return  # It has ended, as the next read will show.


TYPE_CHECKING = False  # Importing `typing` would take a quarter of a warm command's time.
if TYPE_CHECKING:
    import _socket
