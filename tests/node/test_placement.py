"""What the node that replaces another takes over from it."""

import socket

from genesis_cluster.base.home import Home
from genesis_cluster.config import Settings
from genesis_cluster.node.placement import check_placement, placed, placement_of, remember_placement


def test_a_local_nodes_metrics_address_passes_to_its_replacement(tmp_path):
    home = Home(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as held_by_the_old_node:
        settings = Settings(metrics_listen=f"127.0.0.1:{held_by_the_old_node.getsockname()[1]}")
        remember_placement(home, settings.for_node())
        check_placement(home, settings.for_node(), placement_of(home))
    assert placed(home, Settings()).metrics_listen == settings.metrics_listen
