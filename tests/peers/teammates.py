"""Instances with real stores and sockets, but no Ray and no embedder."""

import select
import shutil
import socket
import socketserver
import time
from contextlib import suppress
from threading import Thread

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database
from genesis_cluster.config import split_address
from genesis_cluster.faculties.learning.schemas.library import Library
from genesis_cluster.peers.peers import Peers
from genesis_cluster.v1 import peer_pb2 as pb
from genesis_cluster.v1.dream_pb2 import Precedent, Schema
from genesis_cluster.v1.memory_pb2 import ForgetRequest
from tests.memories import Mind

PATIENCE_SECONDS = 30


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def schema(name="fix", before="len(_e1_) - 1", after="len(_e1_)", **fields):
    return Schema(**{"id": name, "rules": [{"before": before, "after": after}], **fields})


class Teammate(Mind):
    def __init__(self, path):
        self.home = Home(path)
        super().__init__(self.home.memory)

    def open(self):
        super().open(open_encoder=lambda *_: None)
        self.learned = Database(self.home.learning)
        self.library = Library(self.learned)
        self.peers = Peers(self.home, self.store, self.library, self.open_goals())

    def open_goals(self):
        return None

    def stop(self):
        if self.peers:
            for part in (self.peers, self.store, self.learned):
                part.close()
        self.peers = None

    def restart(self):
        self.stop()
        self.open()

    def back_up(self, path):
        self.stop()
        shutil.copytree(self.home.path, path)
        self.open()

    def restore(self, path):
        self.stop()
        shutil.rmtree(self.home.path)
        shutil.copytree(path, self.home.path)
        self.open()

    @property
    def status(self):
        return self.peers.overview()

    @property
    def id(self):
        return self.status.id

    def view_of(self, other):
        status = self.status
        return next(each for each in (*status.peers, *status.revoked) if each.id == other.id)

    def invite(self, **request):
        listen = "" if self.status.listening else "127.0.0.1:0"
        return self.peers.invite(pb.InviteRequest(**{"listen": listen, **request})).invite

    def join(self, invitation):
        return self.peers.join(pb.JoinRequest(invite=invitation))

    def share(self, project="", withdraw=False):
        return self.peers.share(pb.ShareRequest(project=project, withdraw=withdraw))

    def sync(self, from_start=False):
        peers = self.peers.sync(pb.SyncRequest(from_start=from_start)).peers
        assert peers and all(each.synced for each in peers), peers

    def update(self, other, **changes):
        return self.peers.update(pb.UpdatePeerRequest(peer=other.id, **changes))

    def revoke(self, other):
        return self.peers.revoke(pb.RevokeRequest(peer=other.id))

    def purge(self, other):
        return self.peers.purge(pb.PurgeRequest(peer=other.id)).purged

    def put(self, project="", **texts):
        self.import_(*({"id": name, "text": text} for name, text in texts.items()), project=project)

    def forget(self, memory_id):
        self.store.forget(ForgetRequest(id=memory_id))

    def learn(self, learned, project="default"):
        self.library.cite([(learned, Precedent(source="goal 1", project=project, accepted=True))])

    def texts(self, project=""):
        return sorted(memory.text for memory in self.everything(project=project))


class Relay(socketserver.ThreadingTCPServer):
    """It passes connections on to `target`, and records them."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.address, self.target = f"127.0.0.1:{self.server_address[1]}", ""
        self.calls, self.answers = bytearray(), bytearray()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, caller, _):
        with suppress(OSError), socket.create_connection(split_address(self.target)) as callee:
            routes = {caller: (callee, self.calls), callee: (caller, self.answers)}
            for each in routes:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select(routes, [], [])[0][0]).recv(1 << 16):
                onward, recording = routes[source]
                recording += data
                onward.sendall(data)

    def close(self):
        self.shutdown()
        self.server_close()
