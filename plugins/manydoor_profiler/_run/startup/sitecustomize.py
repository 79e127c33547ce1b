"""Python imports this at start-up, in each process that has this folder on its PYTHONPATH.

That may be any Python at all, so this file keeps to the syntax that every version reads.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
_can_start = sys.version_info >= (3, 7)
if _can_start:
    _startup = __import__("_manydoor_startup")
    del sys.modules["_manydoor_startup"]

sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
# Python 2 empties a module that nothing refers to.
_this_module = sys.modules.pop("sitecustomize")
try:
    # The app's own. If it has none, `site` expects the ImportError.
    __import__("sitecustomize")
finally:
    if _can_start:
        _startup.start(_folder)
