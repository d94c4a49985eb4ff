import gzip
import shutil
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from genesis_cluster.errors import GenesisError
from genesis_cluster.faculties.tools import web
from genesis_cluster.faculties.tools.web import Web, may_dial
from tests.instance import need

SCRIPTED = """<html><body><article><p id="p">Nothing yet.</p></article><script>
fetch("{other}/text").catch(() => 0); new WebSocket("{other}/socket".replace("http", "ws"));
fetch("/text").then(answer => answer.text()).then(text => p.textContent = text)</script></body></html>"""


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path in self.server.raw:
            with suppress(OSError):
                self.wfile.writelines(self.server.raw[self.path])
            return
        redirect = self.path.partition("/to/")[2] or (self.path if self.path == "/loop" else "")
        self.send_response(302 if redirect else 200)
        self.send_header("Location", redirect)
        self.send_header("Content-Type", "text/html" if self.path == "/page" else "text/plain")
        self.end_headers()
        self.wfile.write(self.server.pages.get(self.path, "").encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def sites():
    servers = [ThreadingHTTPServer((host, 0), Site) for host in ("127.0.0.1", "127.0.0.2")]
    for server in servers:
        server.asked, server.url = [], "http://{}:{}".format(*server.server_address)
        server.raw = {}
        server.pages = {"/text": "The limit is forty requests a minute.", "/large": "word " * 1000}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield servers
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    "address",
    [
        "10.1.2.3",
        "100.64.0.1",
        "169.254.1.1",
        "0.0.0.0",
        "::1",
        "fd00::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
    ],
)
def test_a_private_address_is_told_from_a_public_one(address):
    assert not may_dial("docs.example.com", address, ["other.example.com", "192.168.0.0/16"])
    assert may_dial("docs.example.com", address, ["Docs.example.com"])
    assert may_dial("docs.example.com", "11.0.0.1", [])


def test_a_private_address_is_refused_however_it_is_reached(sites, tmp_path):
    allowed, other = sites
    reader = Web(tmp_path, ["127.0.0.1"])
    assert "forty" in reader.read(f"{allowed.url}/to//text")
    for asking, url in (
        (Web(tmp_path), f"{allowed.url}/to//text"),
        (Web(tmp_path), f"http://localhost:{allowed.server_port}/text"),
        (reader, f"{allowed.url}/to/{other.url}/text"),
    ):
        with pytest.raises(GenesisError, match="private"):
            asking.read(url)
    assert other.asked == []


def test_pages_are_cached_and_bounded(sites, tmp_path, monkeypatch):
    site, reader = sites[0], Web(tmp_path, ["127.0.0.0/8"])
    monkeypatch.setattr(web, "PAGE_BYTES", 1000)
    monkeypatch.setattr(web, "MOST_CACHED", 1)
    assert reader.read(f"{site.url}/text") == reader.read(f"{site.url}/text#part")
    assert site.asked == ["/text"]
    reader.read(f"{site.url}/to//text")
    assert len(list(tmp_path.iterdir())) == 1
    for url, problem in (("/large", "takes over"), ("/loop", "redirects")):
        with pytest.raises(GenesisError, match=problem):
            reader.read(site.url + url)
    with pytest.raises(GenesisError, match="not a web address"):
        reader.read(f"file://{tmp_path}")


def test_text_arrives_unchanged_however_it_was_sent(sites, tmp_path, monkeypatch):
    site, reader = sites[0], Web(tmp_path, ["127.0.0.1"])
    text = "def café():\n" + "    return " + "1 + " * 400 + "1\n"
    head = b"HTTP/1.0 200 OK\r\nContent-Type: text/plain; charset=%b\r\nContent-Encoding: gzip\r\n\r\n"
    for charset in ("utf-8", "ISO-8859-1", "utf-16"):
        site.raw[f"/{charset}"] = [head % charset.encode(), gzip.compress(text.encode(charset))]
        assert reader.read(f"{site.url}/{charset}") == text
    monkeypatch.setattr(web, "PAGE_BYTES", 1000)
    with pytest.raises(GenesisError, match="takes over"):
        reader.read(f"{site.url}/to//utf-8")


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nSlow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_server_that_dribbles_is_hung_up_on(sites, tmp_path, monkeypatch, start):
    def dribble():
        yield start
        while True:
            time.sleep(0.01)
            yield b"x"

    monkeypatch.setattr(web, "PAGE_SECONDS", 0.2)
    sites[0].raw["/slow"] = dribble()
    with pytest.raises(GenesisError, match=r"over 0\.2 s"):
        Web(tmp_path, ["127.0.0.1"]).read(f"{sites[0].url}/slow")


@pytest.mark.slow
def test_the_browser_runs_scripts_under_the_same_rules(sites, tmp_path):
    need(shutil.which("chromium"), "chromium")
    site, other = sites
    site.pages["/page"] = SCRIPTED.replace("{other}", other.url)
    assert "forty" not in Web(tmp_path, ["127.0.0.1"]).read(f"{site.url}/page")
    assert "forty" in Web(tmp_path, ["127.0.0.1"], "chromium").read(f"{site.url}/page")
    assert other.asked == []
