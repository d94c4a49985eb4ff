"""The client's methods that start, stop and describe the node."""

import os
import time
from collections.abc import Callable

from genesis_cluster.client.session import Session
from genesis_cluster.errors import InputError
from genesis_cluster.node.placement import token_in_use
from genesis_cluster.node.record import is_held, is_starting
from genesis_cluster.v1 import node_pb2


class NodeControl(Session):
    def up(self) -> node_pb2.NodeStatus:
        """Start the node if need be, and keep it up until `down`."""
        self.connection.ask(lambda node: node.node.StayUp, node_pb2.StayUpRequest())
        return self.status()

    def attend(self, show: Callable[[str], None]) -> None:
        """Pass on the lines of the node's log until it has stopped."""
        with self.home.log.open(errors="replace") as log:
            log.seek(0, os.SEEK_END)
            # A reload leaves a gap between two nodes.
            while is_held(self.home) or is_starting(self.home):
                time.sleep(0.5)
                if os.fstat(log.fileno()).st_size < log.tell():
                    log.seek(0)
                for line in log:
                    show(line.rstrip())

    def down(self) -> bool:
        """Stop the node, and say whether one was running. Goals and watches resume with the next one."""
        from genesis_cluster.client.daemons import Daemons
        from genesis_cluster.client.local.background import stop_background
        from genesis_cluster.client.tokens import Tokens
        from genesis_cluster.client.watchers import Watchers
        from genesis_cluster.node.launcher import stop_node

        if self.settings.node:
            raise InputError(
                "remote_node",
                f"the node at {self.settings.node} is another machine's\nRun `genesis down` there.",
            )
        Tokens(self).admin_here("stopping the node")
        self.close()
        Watchers(self.home).stop_all()
        Daemons(self.home).stop_all()
        stop_background(self.home)
        return stop_node(self.home)

    def status(self) -> node_pb2.NodeStatus:
        request = node_pb2.GetStatusRequest()
        status = self.connection.call_if_running(lambda node: node.node.GetStatus(request, 15, node.token))
        return status or node_pb2.NodeStatus(running=False)

    def token(self) -> str:
        return token_in_use(self.home, self.settings)
