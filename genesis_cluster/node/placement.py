"""Where a node can be reached. Other machines depend on that, so it is kept until `genesis down`."""

import json
import socket
from contextlib import suppress

from genesis_cluster.base.callers import is_named_token
from genesis_cluster.base.home import Home
from genesis_cluster.config import NodeSettings, Settings, split_address
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.node.record import token_of

KEPT = ("address", "listen", "tls_cert", "tls_key", "metrics_listen", "gpus_on_demand")
CONNECT_SECONDS = 5
_DEFAULTS = NodeSettings()


def placement_of(home: Home) -> NodeSettings:
    with suppress(OSError, ValueError):
        return NodeSettings.model_validate_json((home.path / "placement.json").read_text())
    return _DEFAULTS


def is_elsewhere(home: Home, settings: Settings) -> bool:
    """Whether the work may be done out of sight of this client's disk, as a named token's always is."""
    return bool(settings.node or settings.address or named_token(settings) or placement_of(home).address)


def named_token(settings: Settings) -> str:
    """The setting `token`, if `genesis token create` made it. A revoked one is still no owner's."""
    secret = settings.token.get_secret_value().strip()
    return secret if is_named_token(secret) else ""


def token_in_use(home: Home, settings: Settings) -> str:
    """What a client shows its node."""
    return settings.token.get_secret_value() if settings.node else named_token(settings) or token_of(home)


def remember_placement(home: Home, settings: NodeSettings) -> None:
    if settings.address or settings.listen or settings.metrics_listen != _DEFAULTS.metrics_listen:
        home.write_private(home.path / "placement.json", json.dumps(settings.model_dump(include=set(KEPT))))


def forget_placement(home: Home) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        (home.path / "placement.json").unlink()


def placed(home: Home, settings: Settings) -> Settings:
    """The settings, with the last node's placement wherever they leave it open."""
    earlier = placement_of(home)
    unset = (name for name in KEPT if getattr(settings, name) == getattr(_DEFAULTS, name))
    return settings.model_copy(update={name: getattr(earlier, name) for name in unset})


def would_move(home: Home, settings: Settings) -> bool:
    """Whether the running node differs from the `placed` settings in its addresses or its token."""
    earlier, chosen = placement_of(home), chosen_token(settings)
    moved = (settings.address, settings.listen) != (earlier.address, earlier.listen)
    return moved or chosen not in ("", token_of(home))


def chosen_token(settings: Settings) -> str:
    return settings.token.get_secret_value().strip() if settings.listen and not named_token(settings) else ""


def check_placement(home: Home, settings: NodeSettings, running: NodeSettings) -> None:
    """Find a mistake before a working node is stopped for it."""
    if settings.listen:
        from genesis_cluster.node.rpc.tls import certificate_files

        certificate_files(home, settings)
    own = {split_address(each)[1] for each in (running.listen, running.metrics_listen) if each}
    for address in filter(None, (settings.listen, settings.metrics_listen)):
        host, port = split_address(address)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            socket.create_server((host, 0 if port in own else port), family=family).close()
        except OSError as error:
            raise EnvironmentFault(
                "port_taken", f"cannot listen on {address}: {error.strerror}\nChoose another."
            ) from None
    if settings.address not in ("", "auto"):
        try:
            socket.create_connection(split_address(settings.address), CONNECT_SECONDS).close()
        except OSError as error:
            raise EnvironmentFault(
                "no_cluster",
                f"Ray does not answer at {settings.address}: {error.strerror or error}\n"
                "Start it; or to work without the cluster, run `genesis down`.",
            ) from None
