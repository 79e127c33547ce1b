"""The supervisor keeps trying to replace a worker that cannot start at first."""

import sys

import psutil
import pytest

from tests.operating.wire import call, stage_in
from tests.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.mark.skipif(sys.platform != "linux", reason="--workers needs Linux.")
def test_a_worker_is_replaced_once_the_config_is_fixed(tmp_path):
    stage = stage_in(tmp_path)
    config = tmp_path / "manydoor.toml"
    good = config.read_text()
    with stage.serve("grpc=127.0.0.1:0", "--workers", "2") as server:
        config.write_text("not toml")
        doomed, _ = psutil.Process(server.process.pid).children()
        doomed.kill()
        eventually(lambda: "before it was ready; starting another" in server.log.read_text())
        assert call(server, "grpc", "total", size=4) == 6
        config.write_text(good)
        eventually(lambda: " is ready" in server.log.read_text(), seconds=60)
        assert len(psutil.Process(server.process.pid).children()) == 2
