"""Starting and stopping a home's gateway. What can be wrong with the settings is found here, in the open."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from google.protobuf import json_format

from genesis_cluster.base.home import Home
from genesis_cluster.client import Client
from genesis_cluster.client.daemons import Daemon, Daemons
from genesis_cluster.core.models.choice import choose_models
from genesis_cluster.core.models.providers.service import SERVED, service_of
from genesis_cluster.core.models.servers import api_keys, base_url_of
from genesis_cluster.core.models.spec import NoModel, Served, parse_spec
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.frontends.gateway.prices import own_prices
from genesis_cluster.v1.model_pb2 import ModelEndpoint

NAME = "gateway"


@dataclass(frozen=True)
class Started:
    url: str
    model: str
    project: str
    shadow: bool


def start(
    client: Client, project: str | None, port: int | None, shadow: bool, notify: Callable[[str], None]
) -> Started:
    """It replaces one that is running. Without a `port` it takes the last one, which tools were told."""
    home, daemons = client.home, Daemons(client.home)
    own_prices(home)
    project = client.memory(project).project
    port_file, last = home.path / NAME / "port", 0
    with suppress(OSError, ValueError):
        last = int(port_file.read_text())
    endpoint = _endpoint(client, {port, last}, notify)
    daemon = Daemon(
        module="genesis_cluster.frontends.gateway.daemon",
        arguments=[json_format.MessageToJson(endpoint, indent=None), project, "shadow" if shadow else "live"],
        port=last if port is None else port,
    )
    try:
        daemon = daemons.start(NAME, daemon)
    except EnvironmentFault as fault:
        if port is not None or fault.code != "port_taken":
            raise
        notify(f"port {last} is now taken, so the gateway's URL has changed")
        daemon = daemons.start(NAME, daemon.model_copy(update={"port": 0}))
    port_file.parent.mkdir(mode=0o700, exist_ok=True)
    home.write_private(port_file, str(daemon.port))
    return Started(f"http://127.0.0.1:{daemon.port}", endpoint.name, project, shadow)


def stop(home: Home) -> bool:
    """It does not come back with the next node. Says whether it was running."""
    daemons = Daemons(home)
    stopped = daemons.stop(NAME)
    daemons.remove(NAME)
    return stopped


def _endpoint(client: Client, own_ports: set[int | None], notify: Callable[[str], None]) -> ModelEndpoint:
    model = client.settings.model
    spec = parse_spec(model or "embedded")
    if isinstance(spec, NoModel):
        raise InputError("bad_model", "the gateway needs a model, and `none` is set\nName one with --model.")
    if isinstance(spec, Served):
        _refuse_own_settings(spec, own_ports, client.token())
    elif client.settings.node:
        raise InputError(
            "remote_node",
            f"{spec} would run at {client.settings.node}, out of the gateway's reach\n"
            "Start the gateway there, or name a model server with --model.",
        )
    alone = client.settings.model_copy(update={"fallback_models": [], "larger_model": None})
    if not (choice := choose_models(alone, os.environ, notify, client.connection.host)).endpoints:
        raise EnvironmentFault("model_unavailable", "the gateway has no model\nName one with --model.")
    return choice.endpoints[0]


def _refuse_own_settings(spec: Served, own_ports: set[int | None], token: str) -> None:
    """A shell that is set up to call the gateway has the same variables that name its upstream."""
    url = urlsplit(base_url_of(SERVED[spec.provider], os.environ))
    here = url.hostname in ("127.0.0.1", "localhost", "0.0.0.0") and url.port and url.port in own_ports
    if here or token in api_keys([service_of(SERVED[spec.provider]).key_name], os.environ).values():
        raise InputError(
            "gateway_loop",
            f"this shell's URL or key for {spec.provider} is the gateway's own\n"
            "Start it where they are those of the model's server; only its callers get the gateway's.",
        )
