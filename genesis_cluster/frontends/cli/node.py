"""Commands on the instance itself."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from genesis_cluster.frontends.cli.following import connect, connect_regardless
from genesis_cluster.frontends.cli.output import AsJson, print_json, print_table, say

if TYPE_CHECKING:
    from genesis_cluster.v1.node_pb2 import NodeStatus

MARKS = {"ok": "green", "note": "yellow", "fail": "red"}


def up(as_json: AsJson = False) -> None:
    """Start the node, and keep it running until `down`."""
    with connect() as client:
        _print_status(client.up(), as_json)


def down(as_json: AsJson = False) -> None:
    """Stop the node. Unfinished goals resume when it next starts."""
    stopped = connect_regardless().down()
    if as_json:
        print_json({"running": False, "stopped": stopped})
    else:
        say("The node has stopped." if stopped else "No node was running.")


def status(as_json: AsJson = False) -> None:
    """Show whether the node runs, where, and with which actors."""
    with connect_regardless() as client:
        _print_status(client.status(), as_json)


def token(as_json: AsJson = False) -> None:
    """Print the bearer token for gRPC clients."""
    secret = connect_regardless().token()
    print_json({"token": secret}) if as_json else say(secret)


def doctor(as_json: AsJson = False) -> int:
    """Check that this machine can run Genesis."""
    from genesis_cluster.frontends.cli.checkup import examine

    findings = examine()
    healthy = all(finding.level != "fail" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "checks": [asdict(finding) for finding in findings]})
    else:
        for finding in findings:
            detail = finding.detail.replace("\n", "\n" + " " * 16)
            say(f"{finding.level:<5} {finding.name:<9} {detail}", colour=MARKS[finding.level])
    return 0 if healthy else 3


def _print_status(node: "NodeStatus", as_json: bool) -> None:
    if as_json:
        print_json(
            {
                "running": node.running,
                "grpc_address": node.grpc_address or None,
                "metrics_url": None,
                "pid": node.pid or None,
                "actors": [
                    {"name": a.name, "kind": a.kind, "pid": a.pid, "node": a.node} for a in node.actors
                ],
            }
        )
    elif node.running:
        say(f"The node (pid {node.pid}) serves gRPC at {node.grpc_address}.")
        print_table([("ACTOR", "KIND", "PID"), *((a.name, a.kind, str(a.pid)) for a in node.actors)])
    else:
        say("No node is running. The first command that needs one starts it.")
