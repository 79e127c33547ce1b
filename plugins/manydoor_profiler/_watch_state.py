"""What the recorder must know of this process's watches without importing the code that obeys them."""

import os
import time
from collections.abc import Callable

FOLDER = os.path.join(".manydoor", "watches")
#: About when this process started. Its code is as the files were then, or later.
STARTED = time.time()

#: Whether this process is obeying a watch.
is_armed = False
#: Set while each thread must turn tracing on for itself, as on Python 3.11. It is called at new work.
trace_this_thread: Callable[[], None] | None = None
#: The same for the trail of the project's functions, which gives way to a watch.
trail_this_thread: Callable[[], None] | None = None
