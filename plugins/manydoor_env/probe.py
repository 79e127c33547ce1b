"""Run by the project's interpreter, so it uses the standard library alone, as of Python 3.8."""

from __future__ import annotations

import json
import os
import platform
import sys


def markers() -> dict[str, str]:
    """Return the values that a requirement's environment markers are compared with."""
    return {
        "implementation_name": sys.implementation.name,
        "implementation_version": ".".join(map(str, sys.implementation.version[:3])),
        "os_name": os.name,
        "platform_machine": platform.machine(),
        "platform_python_implementation": platform.python_implementation(),
        "platform_release": platform.release(),
        "platform_system": platform.system(),
        "platform_version": platform.version(),
        "python_full_version": platform.python_version(),
        "python_version": ".".join(platform.python_version_tuple()[:2]),
        "sys_platform": sys.platform,
    }


if __name__ == "__main__":
    is_virtual = sys.prefix != sys.base_prefix
    is_conda = os.path.isdir(os.path.join(sys.prefix, "conda-meta"))
    prefix = sys.prefix if is_virtual or is_conda else None
    # On a line of its own, since a sitecustomize module may have printed something.
    print()
    print(json.dumps({"markers": markers(), "path": sys.path, "prefix": prefix}))
