from hypothesis import given
from hypothesis import strategies as st

from manydoor.doors import LineSplitter, Overlong


@given(st.lists(st.text("ab \r\n").map(str.encode)), st.integers(1, 8))
def test_lines_are_the_same_however_they_are_chunked(chunks, limit):
    splitter = LineSplitter(limit)
    lines = [line for chunk in chunks for line in splitter.feed(chunk)] + splitter.finish()
    whole = b"".join(chunks).removesuffix(b"\n").split(b"\n") if any(chunks) else []
    for got, line in zip(lines, whole, strict=True):
        if len(line.removesuffix(b"\r")) <= limit:
            assert got == line.removesuffix(b"\r")
        else:
            assert isinstance(got, Overlong)
            assert line.startswith(got.head)
            assert got.tail == line
