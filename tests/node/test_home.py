"""A home that its user made keeps its mode, so what Genesis puts in it must be private by itself."""

import os

from genesis_cluster.base.home import Home
from genesis_cluster.node.record import MAX_LOG_BYTES, rotate_log


def test_snapshots_and_logs_are_private_in_a_home_that_others_can_read(tmp_path):
    tmp_path.chmod(0o755)
    home = Home(tmp_path)
    home.create()
    rotate_log(home)
    os.truncate(home.log, MAX_LOG_BYTES + 1)
    rotate_log(home)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {"cache": 0o700, "node.log": 0o600, "node.log.old": 0o600}
    assert tmp_path.stat().st_mode & 0o777 == 0o755
