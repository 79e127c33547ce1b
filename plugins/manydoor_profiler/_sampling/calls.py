"""What a frame is calling. A C function has no frame of its own, so it is read from the caller's bytecode."""

import dis
from functools import lru_cache
from opcode import opmap
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

_CALLS = {"CALL", "PRECALL", "CALL_KW", "CALL_FUNCTION_EX"}
_CALL_OPCODES = {opmap[name] for name in (*_CALLS, "BEFORE_WITH", "FOR_ITER") if name in opmap}
_BACKWARD_JUMPS = {opcode for name, opcode in opmap.items() if "JUMP_BACKWARD" in name}
_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD"}
_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME"}
_PART_OF_A_CALL = {"PUSH_NULL", "EXTENDED_ARG", "KW_NAMES"}
#: Functions of these names spend their time waiting, as a rule.
_BLOCKING = {
    *("sleep", "acquire", "flock", "select", "poll", "wait", "waitpid", "system"),
    *("accept", "connect", "do_handshake", "getaddrinfo", "gethostbyname"),
    *("read", "readinto", "readline", "recv", "recv_into", "recvfrom", "sendall", "fsync"),
    *("execute", "executemany", "commit"),
}
# Python lets another thread in after a call, so these are seen after slow operators that are not theirs.
_INSTANT = (len, isinstance, issubclass, getattr, hasattr, id, type, range, enumerate, zip, iter, callable)


class _Callee(NamedTuple):
    #: The dotted name by which it is called, such as ("time", "sleep"). Its start may be missing.
    names: tuple[str, ...] = ()
    #: Whether the first name is that of a global.
    is_global: bool = False


def is_at_call(frame: FrameType) -> bool:
    """Whether a frame may be inside a C function. If not, it is certainly computing."""
    return frame.f_code.co_code[frame.f_lasti] in _CALL_OPCODES


def has_just_begun(frame: FrameType) -> bool:
    """Whether a function is at its very start, so that the time before this moment was its caller's."""
    code, offset = frame.f_code, frame.f_lasti
    is_at_start = code.co_code[offset : offset + 2] == bytes((opmap["RESUME"], 0))
    return is_at_start and frame.f_back is not None


def calls_blocking_function(frame: FrameType) -> bool:
    """Whether a frame is calling a function with a name like `sleep`, `recv` or `acquire`."""
    code = frame.f_code
    if _BLOCKING.isdisjoint(code.co_names):
        return False
    names = _callee(code, frame.f_lasti).names
    return bool(names) and names[-1] in _BLOCKING


def c_function(frame: FrameType) -> str:
    """Return the name of the C function that the innermost frame is calling, or "" if it is not certain.

    Only globals and their attributes are followed, since reading a frame's locals keeps them alive.
    None of the app's code is run.
    """
    names, is_global = _callee(frame.f_code, frame.f_lasti)
    if not is_global:
        return ""
    found: Any = frame.f_globals.get(names[0], frame.f_builtins.get(names[0]))
    module = ""
    for name in names[1:]:
        module = vars(found).get("__name__", "") if type(found) is ModuleType else ""
        found = _static_attribute(found, name)
    kind: type = type(found)
    if kind in (FunctionType, MethodType) or any(found is instant for instant in _INSTANT):
        return ""
    if kind is BuiltinFunctionType or kind.__name__ == "cython_function_or_method":
        module = module or found.__module__ or ""
        return f"{module}.{found.__qualname__}".removeprefix("builtins").lstrip(".")
    if kind.__name__ in ("method_descriptor", "wrapper_descriptor"):
        return f"{found.__objclass__.__module__}.{found.__qualname__}".removeprefix("builtins.")
    return ""


def _static_attribute(owner: object, name: str) -> Any:
    """Return an attribute of a module or a class, or the method of an object whose class is written in C.

    `inspect.getattr_static` does more, but importing it would add 5 ms to each recorded process.
    """
    kind = type(owner)
    if kind is ModuleType:
        return vars(owner).get(name)
    if issubclass(kind, type):
        kind = owner  # type: ignore[assignment]
    elif _class_attribute(kind, "__dictoffset__"):  # The object may have its own attribute of this name.
        return None
    for ancestor in _class_attribute(kind, "__mro__"):
        if name in (members := _class_attribute(ancestor, "__dict__")):
            return members[name]
    return None


def _class_attribute(cls: type, name: str) -> Any:
    """Read what every class has, without running the code of a metaclass."""
    return vars(type)[name].__get__(cls)


def line_of(frame: FrameType) -> int:
    """Return the line to charge for a sample of an innermost frame.

    Python lets the sampler in at the jump that ends a turn of a loop. That stands for any operator in the
    turn, so it is charged to the loop's own line, unless the body is a single line.
    """
    code, line, offset = frame.f_code, frame.f_lineno, frame.f_lasti  # Read once, since its thread runs on.
    if code.co_code[offset] not in _BACKWARD_JUMPS:
        return line or code.co_firstlineno
    loop_line = _line_jumped_to(code, offset)
    return line if line == loop_line + 1 else loop_line


@lru_cache(maxsize=500)
def _line_jumped_to(code: CodeType, offset: int) -> int:
    target = next(jump.argval for jump in dis.get_instructions(code) if jump.offset == offset)
    return next((line for _, end, line in code.co_lines() if line and end > target), code.co_firstlineno)


def python_function(frame: FrameType) -> str:
    """Return the dotted name of a frame's function."""
    return f"{frame.f_globals.get('__name__', '')}.{frame.f_code.co_qualname}".lstrip(".")


@lru_cache(maxsize=2000)
def _callee(code: CodeType, offset: int) -> _Callee:
    """Read which name is called at an offset: the part of the call's source that starts where it does."""
    earlier = []
    for instruction in dis.get_instructions(code):
        if instruction.offset >= offset:
            break
        earlier.append(instruction)
    call = instruction.positions
    if (
        instruction.offset != offset
        or instruction.opname not in _CALLS
        or not call
        or call.col_offset is None
    ):
        return _Callee()
    names: list[str] = []
    for instruction in reversed(earlier):
        span = instruction.positions
        starts_with_call = span and (span.lineno, span.col_offset) == (call.lineno, call.col_offset)
        if not starts_with_call or span == call or instruction.opname in _PART_OF_A_CALL:
            continue
        is_keyword_names = not names and instruction.opname == "LOAD_CONST"
        if is_keyword_names:
            continue
        if instruction.opname in _GLOBAL_LOADS:
            return _Callee((instruction.argval, *names), is_global=True)
        if instruction.opname not in _ATTRIBUTE_LOADS:
            break
        names.insert(0, instruction.argval)
    return _Callee(tuple(names))
