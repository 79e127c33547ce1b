"""The names that break the code which `protoc` generates for Go, Java or C++, whatever stands beside them."""

import re
from importlib.resources import files


def _words(text: str) -> frozenset[str]:
    return frozenset(word for line in text.splitlines() for word in line.partition("#")[0].split())


_MACROS = _words(files(__package__).joinpath("_cpp_macros.txt").read_text(encoding="utf-8"))
_MACRO_FAMILY = re.compile(
    r"""_[_A-Z]  # C++ keeps these for the compiler and its library.
    | (ABSL|GPR|GRPCPP|GRPC_ARG|PROTOBUF|GOOGLE_PROTOBUF|PTHREAD|absl|gpr|_m|_mm)_""",
    re.VERBOSE,
)
_JAVA_KEYWORDS = _words("""
    _ abstract assert boolean break byte case catch char class const continue default do double else enum
    extends false final finally float for goto if implements import instanceof int interface long native new
    null package private protected public return short static strictfp super switch synchronized this throw
    throws transient true try void volatile while
""")
CPP_KEYWORDS = _words("""
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl const const_cast
    constexpr continue decltype default delete do double dynamic_cast else enum explicit export extern false
    float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast return short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true try typedef typeid typename union unsigned
    using virtual void volatile wchar_t while xor xor_eq
""")
"""Every `protoc` adds an underscore to these in a field or an enum value."""
_UNESCAPED_CPP_KEYWORDS = _words("""
    char8_t char16_t char32_t co_await co_return co_yield concept consteval constinit requires typeof
""")

_CPP_LOWER_CASE_MEMBERS = _words("""
    default_instance descriptor internal_default_instance internal_visibility mutable_unknown_fields
    unknown_fields size_t int32_t int64_t uint8_t uint32_t uint64_t
""")
_CPP_MEMBERS = _CPP_LOWER_CASE_MEMBERS | _words("""
    CopyFrom DestructorSkippable_ Enum_IsValid Enum_Name Enum_Parse Enum_descriptor Enum_MIN Enum_MAX
    Enum_ARRAYSIZE FullMessageName GetArena GetArenaForAllocation GetCachedSize GetClassData GetDescriptor
    GetMetadata GetOwningArena GetReflection Impl_ IsInitialized MergeFrom MessageLite New ParseTableT_
    PlacementNew_ Swap UnsafeArenaSwap kIndexInFileMessages CreateMaybeMessage MergeImpl SharedDtor
""")
_PRIVATE_CPP_MEMBER = re.compile(r"_\w+_|Internal(Swap|\w+_)")
_JAVA_ENUM_MEMBERS = _words("UNRECOGNIZED VALUES com internalValueMap java manydoor value")
_JAVA_PROPERTIES = _words("""
    AllFieldsRaw DefaultInstance Descriptor MemoizedSerializedSize ParentForChildren UnknownFieldSet
    UnknownFieldSetBuilder
""")
_JAVA_PRESENCE_BITS = re.compile(r"BitField\d+")
_GO_METHODS = _words("ProtoReflect")
_SERVICE_MEMBERS = _words("Null Service Stub StubInterface")
_CPP_NAMESPACES = _words("absl google grpc std")
# Go leaves a file out of a build if its name ends in another system or processor.
_GO_PLATFORMS = _words("""
    aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd openbsd plan9 solaris wasip1
    windows zos 386 amd64 amd64p32 arm arm64 arm64be armbe loong64 mips mips64 mips64le mips64p32 mips64p32le
    mipsle ppc ppc64 ppc64le riscv riscv64 s390 s390x sparc sparc64 wasm
""")


def is_reserved_package(last_part: str) -> bool:
    """Whether a package cannot end in this, as a Java package or a C++ namespace."""
    return _breaks_cpp(last_part) or last_part in _JAVA_KEYWORDS | CPP_KEYWORDS | _CPP_NAMESPACES


def is_reserved_file(stem: str) -> bool:
    """Whether Go would take a file of this name to be for one platform."""
    return stem.removesuffix("_test").rpartition("_")[2] in _GO_PLATFORMS


def is_reserved_method(name: str) -> bool:
    """Whether a service can have no method of this name."""
    return _breaks_cpp(name) or name in _SERVICE_MEMBERS


def is_reserved_field(*, cpp: str, java: str, go: str) -> bool:
    """Whether a message can have no field that the languages spell in these ways."""
    return (
        _breaks_cpp(cpp)
        or f"{cpp}()" in _MACROS
        or cpp in _CPP_LOWER_CASE_MEMBERS
        or cpp.startswith("_internal_")
        or _PRIVATE_CPP_MEMBER.fullmatch(cpp) is not None
        or not java
        or java in _JAVA_PROPERTIES
        or _JAVA_PRESENCE_BITS.fullmatch(java) is not None
        or go in _GO_METHODS
    )


def is_reserved_value(name: str) -> bool:
    """Whether an enum inside a message can have no value of this name."""
    is_cpp_member = name in _CPP_MEMBERS or _PRIVATE_CPP_MEMBER.fullmatch(name) is not None
    return _breaks_cpp(name) or is_cpp_member or name in _JAVA_KEYWORDS or name in _JAVA_ENUM_MEMBERS


def _breaks_cpp(name: str) -> bool:
    return name in _MACROS or name in _UNESCAPED_CPP_KEYWORDS or _MACRO_FAMILY.match(name) is not None
