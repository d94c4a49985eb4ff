"""Pairs with an installed release, and keeps the frames that it sent and those that it took.

`tests/compatibility/release.py` runs this, with the release's command, its version and an empty folder.
The key in the recording was made for it, and guards nothing.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from genesis_cluster.errors import GenesisError
from genesis_cluster.peers.protocol.sync import PING
from genesis_cluster.peers.wire import Wire
from tests.peers.teammates import Teammate, eventually

FOLDER = Path(__file__).with_name("releases")
MEMORY = "Invoices are numbered by year"


def record(command, version, folder):
    def earlier(*arguments):
        variables = os.environ | {"GENESIS_HOME": str(folder / "earlier"), "GENESIS_MODEL": "none"}
        variables["GENESIS_WORKERS"] = "1"
        done = subprocess.run(
            [command, *arguments, "--json"], env=variables, stdout=subprocess.PIPE, check=True
        )
        return json.loads(done.stdout)

    async def noting_frame(wire):
        sent.append(await frame(wire))
        return sent[-1]

    sent, taken, frame, send = [], [], Wire.frame, Wire.send
    Wire.frame, Wire.send = noting_frame, lambda wire, each: (taken.append(each), send(wire, each))
    ann = Teammate(folder / "ann")
    try:
        earlier("memory", "add", MEMORY, "--project", "shop")
        earlier("peer", "share", "shop")
        ann.put("notes", a="Refunds take a week")
        ann.share("notes")
        peer = ann.join(earlier("peer", "invite", "--listen", "127.0.0.1:0")["invite"]).id
        link = ann.peers._board.exchanges[peer]
        with pytest.raises(GenesisError) as refused:
            ann.peers.borrowing.check(peer)
        assert refused.value.code == "peer_not_lending"
        ann.sync()
        [view] = earlier("peer", "sync")["peers"]
        eventually(lambda: PING in sent and PING in taken)
        # It ends a link on a frame that it does not know.
        assert view["synced"] and view["held"]["records"] == 1 and not link.ended
        assert ann.texts("shop") == [MEMORY]
        key = (folder / "earlier/identity.key").read_text()
        frames = {"sent": [each.hex() for each in sent], "taken": [each.hex() for each in taken]}
        (FOLDER / f"{version}.json").write_text(json.dumps({"identity": key, **frames}, indent=1) + "\n")
    finally:
        ann.stop()
        earlier("down")


if __name__ == "__main__":
    record(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
