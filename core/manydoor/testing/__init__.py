"""Test a plugin in process with `Harness`, or through every installed door with the `door` fixture."""

from typing import TYPE_CHECKING

from manydoor._exports import export_lazily

if TYPE_CHECKING:
    # isort: off
    from manydoor.testing._harness import Harness as Harness
    from manydoor.testing._clients import DoorClient as DoorClient
    from manydoor.testing._clients import Answer as Answer
    from manydoor.testing._clients import Connection as Connection
    from manydoor.testing._clients import LongWork as LongWork
    from manydoor.testing._gateway_connection import GatewayConnection as GatewayConnection
    from manydoor.testing._clients import connect as connect
    from manydoor.testing._stage import Stage as Stage
    from manydoor.testing._stage import Server as Server

export_lazily(__name__)
