"""Machines made of namespaces: each has its own address, processes, home and Ray folder.

Use them as root, inside scripts/loopback-only. They are joined by a bridge that leads nowhere else.
"""

import os
import shlex
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.instance import eventually

ROOT = Path(__file__).parents[2]
SUBNET = "10.77.0"


def ip(*arguments):
    subprocess.run(["ip", *map(str, arguments)], check=True)


class Network:
    """The calling process is the client's machine. No host can see what is in `client`."""

    def __init__(self, folder, environment=sys.prefix):
        """Every host has the Genesis of that virtualenv."""
        assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == [], (
            "use loopback-only"
        )
        self.folder, self.client, self.hosts = folder, folder / "client", []
        self.environment = environment
        self.client.mkdir(parents=True)
        ip("link", "add", "bridge0", "type", "bridge")
        ip("address", "add", f"{SUBNET}.1/24", "dev", "bridge0")
        ip("link", "set", "bridge0", "up")

    def add(self, name):
        self.hosts.append(Host(self, name, f"{SUBNET}.{10 + len(self.hosts)}"))
        return self.hosts[-1]

    def close(self):
        for host in self.hosts:
            host.crash()
        ip("link", "delete", "bridge0")


class Host:
    def __init__(self, network, name, address):
        self.network, self.name, self.address = network, name, address
        self.folder = network.folder / name
        self.home = self.folder / "home"
        self.home.mkdir(parents=True)
        (self.home / "genesis-env").symlink_to(network.environment)
        (self.folder / "passwd").write_text(
            f"root:*:0:0::{self.home}:/bin/bash\nsshd:*:100:65534::/run/sshd:/bin/false\n"
        )
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost\n{address} {name}\n")
        self.boots = 0
        self.boot()

    def boot(self):
        self.boots += 1
        self.link, ready = f"{self.name}-{self.boots}", self.folder / f"booted-{self.boots}"
        script = f"""
            set -e; cd {shlex.quote(str(self.folder))}; hostname {self.name}; mkdir -p /tmp/ray
            mount --bind passwd /etc/passwd; mount --bind hosts /etc/hosts
            for private in /tmp/ray /run /dev/shm {shlex.quote(str(self.network.client))}; do
                mount -t tmpfs tmpfs "$private"
            done
            mkdir /run/sshd; touch {ready.name}
            sleep infinity & wait
        """
        spaces = ["--net", "--pid", "--mount", "--uts", "--fork", "--kill-child", "--mount-proc"]
        self.process = subprocess.Popen(["unshare", *spaces, "bash", "-c", script])
        eventually(ready.exists, 120)
        self.init = psutil.Process(self.process.pid).children()[0].pid
        ip("link", "add", self.link, "type", "veth", "peer", "name", "net0", "netns", self.init)
        ip("link", "set", self.link, "master", "bridge0", "up")
        # The same hardware address at every boot, or the others would go on sending to the old one.
        mac = f"02:00:00:00:00:{self.address.rpartition('.')[2]}"
        self.run(
            f"ip link set lo up; ip address add {self.address}/24 dev net0; ip link set net0 address {mac} up"
        )

    def run(self, command, check=True):
        variables = {"HOME": str(self.home), "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}
        variables["HF_HUB_OFFLINE"] = "1"
        script = f"cd; . {shlex.quote(str(ROOT / 'deploy/environment.sh'))}; {command}"
        # To a file, since daemons would hold a pipe open.
        with (self.folder / "output").open("w+") as output:
            entering = ["nsenter", "-t", str(self.init), "-n", "-p", "-m", "-u", "bash", "-c", script]
            ended = subprocess.run(
                entering, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            output.seek(0)
            text = output.read()
        assert ended.returncode == 0 or not check, text
        return text

    def cpu_seconds(self):
        """Of all its processes, and of those that they have waited for."""
        init, total = psutil.Process(self.init), 0.0
        for process in (init, *init.children(recursive=True)):
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total

    def crash(self):
        """Every process ends at once, as in a power cut."""
        if self.process.poll() is None:
            os.kill(self.init, 9)
            self.process.wait()
            subprocess.run(["ip", "link", "delete", self.link], capture_output=True)

    def connect(self, connected):
        ip("link", "set", self.link, *(["master", "bridge0"] if connected else ["nomaster"]))
