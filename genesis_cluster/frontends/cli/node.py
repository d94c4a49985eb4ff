"""Commands on the instance itself."""

import signal
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from genesis_cluster.base.callers import OWNER
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.frontends.cli.following import connect, connect_regardless
from genesis_cluster.frontends.cli.output import AsJson, notify, print_json, print_table, say

if TYPE_CHECKING:
    from genesis_cluster.client import Client
    from genesis_cluster.v1.node_pb2 import NodeStatus

MARKS = {"ok": "green", "note": "yellow", "fail": "red"}


def up(
    address: Annotated[
        str | None,
        Option(metavar="RAY", help="Join a Ray cluster that this machine is in: auto, or HOST:PORT."),
    ] = None,
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Also serve other machines, with TLS.")
    ] = None,
    foreground: Annotated[
        bool, Option("--foreground", help="Stay, and print the log, as a service should.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Start the node, and keep it running until `down`."""
    with connect(address=address, listen=listen) as client:
        if client.settings.node and (address or listen or foreground):
            raise InputError(
                "bad_usage",
                "these options start a node here, but the setting 'node' names another\nUnset it.",
            )
        is_named = not client.settings.node and client.tokens.admin_here("starting the node") != OWNER
        if is_named and (address or listen or foreground):
            raise InputError("bad_usage", "these options are for the node's owner\nUnset GENESIS_TOKEN.")
        if not foreground:
            _start(client, as_json)
            return
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            _start(client, as_json)
            sys.stdout.flush()
            client.attend(notify)
        except KeyboardInterrupt:
            client.down()
        else:
            raise EnvironmentFault("node_stopped", f"the node has stopped\nSee {client.home.log}.")


def _start(client: "Client", as_json: bool) -> None:
    _print_status(node := client.up(), as_json)
    if node.tls_address and not client.settings.node:
        certificate = client.settings.tls_cert or client.home.certificate
        notify(f"Other machines set GENESIS_NODE, GENESIS_TOKEN and GENESIS_CERT (a copy of {certificate}).")
        notify("`genesis token create NAME --role work` makes a token for each of them.")


def down(as_json: AsJson = False) -> None:
    """Stop the node. Unfinished goals and watches resume when it next starts."""
    stopped = connect_regardless().down()
    if as_json:
        print_json({"running": False, "stopped": stopped})
    else:
        say("The node has stopped." if stopped else "No node was running.")


def status(as_json: AsJson = False) -> None:
    """Show whether the node runs, where, and with which actors."""
    with connect_regardless() as client:
        _print_status(client.status(), as_json)


def doctor(as_json: AsJson = False) -> int:
    """Check that this machine can run Genesis."""
    from genesis_cluster.frontends.cli.checkup import examine

    checkup = examine()
    findings = checkup.findings
    healthy = all(finding.level != "fail" for finding in findings)
    if as_json:
        checks, suites = [asdict(each) for each in findings], [asdict(each) for each in checkup.suites]
        print_json({"ok": healthy, "checks": checks, "suites": suites})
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
                "metrics_url": node.metrics_url or None,
                "tls_address": node.tls_address or None,
                "cluster": node.cluster or None,
                "pid": node.pid or None,
                "actors": [
                    {"name": a.name, "kind": a.kind, "pid": a.pid, "node": a.node, "host": a.host}
                    for a in node.actors
                ],
            }
        )
    elif node.running:
        secure = f", and with TLS at {node.tls_address}" if node.tls_address else ""
        say(f"The node (pid {node.pid}) serves gRPC at {node.grpc_address}{secure}.")
        say(f"Its metrics are at {node.metrics_url}")
        print_table(
            [("ACTOR", "KIND", "HOST", "PID"), *((a.name, a.kind, a.host, str(a.pid)) for a in node.actors)]
        )
        if node.cluster and not any(actor.kind == "sandbox" for actor in node.actors):
            notify(
                "No sandbox worker is running yet. Each needs a free CPU; `ray status` shows the machines."
            )
    else:
        say("No node is running. The first command that needs one starts it.")
