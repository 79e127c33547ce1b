"""The headers that a mount sends upstream. None of a caller's own goes there unless the config names it."""

from collections.abc import Mapping

from manydoor.toolkit import expand_variables
from manydoor_mounts._config import Mount


def upstream_headers(mount: Mount, filled: Mapping[str, str]) -> dict[str, str]:
    """The mount's `headers`, with `filled` in place of any of the same name.

    Args:
        mount: Its table.
        filled: What `fill_credentials` made of one caller's credentials.

    Raises:
        Failure: A variable that a header needs is not set.
    """
    replaced = {name.lower() for name in filled}
    fixed = {name: value for name, value in mount.headers.items() if name.lower() not in replaced}
    return {name: value.strip() for name, value in expand_variables(fixed).items()} | dict(filled)
