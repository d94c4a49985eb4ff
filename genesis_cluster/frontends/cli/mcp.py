"""`genesis mcp`."""

from typing import Annotated

from typer import Option

from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.memory.common import Project
from genesis_cluster.frontends.cli.output import AsJson, print_json, say


def mcp(
    project: Project = None,
    compact: Annotated[bool, Option("--compact", help="Offer one tool that dispatches to the rest.")] = False,
    http: Annotated[
        bool, Option("--http", help="Serve streamable HTTP on loopback, with the token.")
    ] = False,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="For --http. Default: any free one.")
    ] = 0,
    as_json: AsJson = False,
) -> None:
    """Serve memory, solving and verifying to other agents, over MCP on stdio."""
    from genesis_cluster.frontends.mcp.server import build_server, serve_http

    def announce(url: str) -> None:
        advice = "Send `Authorization: Bearer TOKEN`; `genesis token` prints it."
        print_json({"url": url}) if as_json else say(f"Serving MCP at {url}\n{advice}")

    with connect() as client:
        server = build_server(client, project and client.memory(project).project, compact=compact)
        if http or port:
            serve_http(server, client.token(), port, announce)
        else:
            server.run()
