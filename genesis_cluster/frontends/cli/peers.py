"""`genesis peer`."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from genesis_cluster.faculties.memory.ingestion.fields import local_time
from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.output import AsJson, document_of, notify, print_json, print_table, say
from genesis_cluster.v1.peer_pb2 import Lending, Peer, SharedProject

PeerId = Annotated[str, Argument(metavar="ID", help="A peer's name, its id, or the start of that.")]
Name = Annotated[str, Option("--name", metavar="NAME", help="What to call the other instance here.")]
Project = Annotated[str, Argument(metavar="PROJECT")]

MEGABYTE = 1 << 20
NO_PEERS = "No peers yet. Run `genesis peer invite --listen HOST:PORT`, or `genesis peer join INVITE`."

app = typer.Typer(help="Pair with other instances, share memories and schemas, and lend them work.")


@app.command()
def invite(
    listen: Annotated[str, Option(metavar="HOST:PORT", help="Default: as for the last invitation.")] = "",
    advertise: Annotated[
        str, Option(metavar="HOST:PORT", help="What the other side dials, if it differs.")
    ] = "",
    hours: Annotated[float, Option(metavar="H", min=0.0001, max=720, help="How long it lasts.")] = 24,
    name: Name = "",
    as_json: AsJson = False,
) -> None:
    """Listen, and print an invitation that one other instance can use."""
    with connect() as client:
        made = client.peers.invite(listen, advertise=advertise, seconds=hours * 3600, name=name)
    if as_json:
        print_json(document_of(made))
        return
    say(made.invite)
    notify(f"It leads to {made.address}, and works once, until {local_time(made.expires)}.")
    notify("Send it privately. On the other instance: genesis peer join INVITE")


@app.command()
def join(
    invite: Annotated[str, Argument(metavar="INVITE", help="Or - to read it from stdin.")],
    name: Name = "",
    as_json: AsJson = False,
) -> None:
    """Pair with the instance that made an invitation."""
    text = sys.stdin.buffer.read(MEGABYTE).decode("utf-8-sig", "replace") if invite == "-" else invite
    with connect() as client:
        peer = client.peers.join(text, name=name)
    _tell(peer, f"is paired, at {peer.address}. `genesis peer share PROJECT` offers it a project.", as_json)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """Show the peers, and what is shared with them."""
    with connect() as client:
        overview = client.peers.overview()
    if as_json:
        print_json(document_of(overview))
        return
    rows = [_row(peer, "connected" if peer.connected else "away") for peer in overview.peers]
    rows += [_row(peer, "revoked") for peer in overview.revoked]
    if rows:
        print_table([("ID", "NAME", "ADDRESS", "STATE", "TRUSTED", "RECORDS", "TRACK RECORD"), *rows])
    else:
        say(NO_PEERS)
    if overview.id:
        shared = (f"{each.project} ({_size(each)})" for each in overview.shared)
        say(f"\n  this instance  {overview.id}")
        say(f"  listens on     {', '.join(overview.listening) or 'nothing'}")
        say(f"  invitations    {overview.open_invitations} open")
        say(f"  shares         {', '.join(shared) or 'nothing'}")
        for peer in overview.peers:
            if peer.HasField("lending"):
                say(f"  lends to       {peer.name or peer.id}: {_terms(peer.lending)}")
            if peer.HasField("watch"):
                standing = "silent" if peer.watch.silent else f"silent after {peer.watch.seconds:g} s away"
                say(f"  watches        {peer.name or peer.id}: {standing}")
    for problem in (*overview.problems, *(each for peer in overview.peers for each in _problems(peer))):
        notify(problem)


@app.command()
def share(project: Project, as_json: AsJson = False) -> None:
    """Offer a project's memories and schemas to all peers, present and future."""
    with connect() as client:
        shared = client.peers.share(project)
    if not shared.memories + shared.schemas:
        notify(f"project {shared.project} has nothing yet; `genesis memory status` lists the projects")
    if as_json:
        print_json(document_of(shared))
    else:
        say(f"sharing {shared.project}: {_size(shared)} so far")


@app.command()
def unshare(project: Project, as_json: AsJson = False) -> None:
    """Stop offering a project. Peers delete their copies."""
    with connect() as client:
        shared = client.peers.unshare(project)
    print_json(document_of(shared)) if as_json else say(f"{shared.project} is no longer shared")


@app.command()
def sync(
    from_start: Annotated[
        bool, Option("--from-start", help="Fetch everything again, as after a purge.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Wait until both directions are up to date with every peer that can be reached."""
    from rich.console import Console

    with connect() as client, Console(stderr=True).status("syncing"):
        overview = client.peers.sync(from_start=from_start)
    for problem in (each for peer in overview.peers for each in _problems(peer)):
        notify(problem)
    if as_json:
        print_json(document_of(overview))
        return
    for peer in overview.peers:
        standing = "up to date" if peer.synced else "not reached"
        say(f"{_called(peer)}: {standing}; {peer.held.records:,} of its records are here")
    if not overview.peers:
        say(NO_PEERS)


@app.command()
def trust(peer_id: PeerId, as_json: AsJson = False) -> None:
    """Let a peer's memories appear in prompts."""
    with connect() as client:
        _tell(client.peers.trust(peer_id), "is trusted: its memories may appear in prompts", as_json)


@app.command()
def distrust(peer_id: PeerId, as_json: AsJson = False) -> None:
    """Keep a peer's memories out of prompts, as at first."""
    with connect() as client:
        _tell(client.peers.trust(peer_id, False), "is not trusted: its memories stay out of prompts", as_json)


@app.command()
def quota(
    peer_id: PeerId,
    records: Annotated[int | None, Option(metavar="N", min=1, max=1 << 40)] = None,
    megabytes: Annotated[int | None, Option("--mb", metavar="N", min=1, max=1 << 30)] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set how much a peer may store here."""
    with connect() as client:
        peer = client.peers.set_quota(peer_id, records=records or 0, size=(megabytes or 0) * MEGABYTE)
    held, most = peer.held, peer.quota
    size = f"{held.bytes / MEGABYTE:,.1f} of {most.bytes / MEGABYTE:,.0f} MB"
    _tell(peer, f"has {held.records:,} of {most.records:,} records here, and {size}", as_json)


@app.command()
def lend(
    peer_id: PeerId,
    goals: Annotated[
        int | None, Option(metavar="N", min=1, max=1000, help="Goals at once. Default: 2.")
    ] = None,
    seconds: Annotated[
        int | None, Option(metavar="S", min=10, max=1 << 30, help="Of work in 24 hours. Default: 7,200.")
    ] = None,
    megabytes: Annotated[
        int | None,
        Option(
            "--mb", metavar="N", min=1, max=1 << 30, help="Of files, kept and in 24 hours. Default: 2,048."
        ),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="M", help="embedded, embedded:HUB_ID or vllm:HUB_ID. Default: none.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Let a peer run its goals here, in the sandbox; or change its quota."""
    with connect() as client:
        size = (megabytes or 0) * MEGABYTE
        peer = client.peers.lend(peer_id, goals=goals or 0, seconds=seconds or 0, size=size, model=model)
    _tell(peer, f"may send goals here: {_terms(peer.lending)}", as_json)


@app.command()
def unlend(peer_id: PeerId, as_json: AsJson = False) -> None:
    """Stop lending to a peer. Its goals here end, and the files that it sent are deleted."""
    with connect() as client:
        _tell(client.peers.unlend(peer_id), "may not send goals here", as_json)


@app.command()
def watch(
    peer_id: PeerId,
    seconds: Annotated[
        int,
        Option(metavar="S", min=1, max=1 << 30, help="How long it may be away before it counts as silent."),
    ] = 120,
    as_json: AsJson = False,
) -> None:
    """Be notified when a peer goes silent, and when it is back."""
    from genesis_cluster.frontends.channels.control import are_on

    with connect() as client:
        peer = client.peers.watch(peer_id, seconds=seconds)
        if not are_on(client.home):
            notify(
                "No channel is on, so only `genesis peer list` and node.log will say; see `genesis channels`."
            )
    _tell(peer, f"is watched, and counts as silent after {seconds:,} s away", as_json)


@app.command()
def unwatch(peer_id: PeerId, as_json: AsJson = False) -> None:
    """Stop watching a peer."""
    with connect() as client:
        _tell(client.peers.unwatch(peer_id), "is not watched", as_json)


@app.command()
def revoke(
    peer_id: PeerId,
    and_purge: Annotated[bool, Option("--purge", help="Also delete all that came from it.")] = False,
    as_json: AsJson = False,
) -> None:
    """End a pairing at once."""
    with connect() as client:
        peer = client.peers.revoke(peer_id)
        if and_purge:
            client.peers.purge(peer.id)
            peer.held.Clear()
    left = f"; `genesis peer purge {peer.id}` deletes its {peer.held.records:,} records"
    _tell(peer, "is revoked" + (left if peer.held.records else ""), as_json)


@app.command()
def purge(peer_id: PeerId, as_json: AsJson = False) -> None:
    """Delete all memories and schemas that came from a peer."""
    with connect() as client:
        done = client.peers.purge(peer_id)
    print_json(document_of(done)) if as_json else say(f"deleted {done.purged:,} records of peer {done.id}")


@app.command()
def rotate(as_json: AsJson = False) -> None:
    """Change this instance's key. Its id and its pairings stay, and open invitations end."""
    with connect() as client:
        overview = client.peers.rotate_key()
    if as_json:
        print_json(document_of(overview))
    else:
        say(f"instance {overview.id} has a new key; each peer refuses the old one from its next connection")


def _size(shared: SharedProject) -> str:
    memories = "1 memory" if shared.memories == 1 else f"{shared.memories:,} memories"
    return f"{memories} and {shared.schemas:,} schema{'s' * (shared.schemas != 1)}"


def _terms(lending: Lending) -> str:
    used, most = lending.used, lending.quota
    size = f"{used.bytes / MEGABYTE:,.0f} of {most.bytes / MEGABYTE:,.0f} MB"
    day = f"{used.seconds:,.0f} of {most.seconds:,.0f} s and {size}"
    return f"{used.goals} of {most.goals} at once, {day} in 24 hours, {lending.model.name or 'no model'}"


def _called(peer: Peer) -> str:
    return f"peer {peer.id}" + (f" ({peer.name})" if peer.name else "")


def _tell(peer: Peer, predicate: str, as_json: bool) -> None:
    print_json(document_of(peer)) if as_json else say(f"{_called(peer)} {predicate}")


def _row(peer: Peer, state: str) -> tuple[str, ...]:
    record = peer.track_record
    parts = [f"schemas passed {record.passed} of {record.tried}"] if record.tried else []
    parts += [f"{n} {word}" for word in ("kept", "undone", "refused") if (n := getattr(record, word))]
    trusted = "yes" if peer.trusted else "no"
    return peer.id, peer.name, peer.address, state, trusted, f"{peer.held.records:,}", ", ".join(parts)


def _problems(peer: Peer) -> list[str]:
    over = f"its quota kept out {peer.over_quota:,}; see `genesis peer quota`" if peer.over_quota else ""
    return [f"{_called(peer)}: {problem}" for problem in (peer.problem, over) if problem]
