"""What the author of a door needs, beside `Gateway`, `Channel` and `Reply` in `manydoor`."""

from typing import TYPE_CHECKING

from manydoor._exports import export_lazily

if TYPE_CHECKING:
    from manydoor._cursors import page_of as page_of
    from manydoor._host import Host as Host
    from manydoor._lines import LineSplitter as LineSplitter
    from manydoor._lines import Overlong as Overlong
    from manydoor._status import STATUS as STATUS
    from manydoor._status import status_of as status_of

export_lazily(__name__)
