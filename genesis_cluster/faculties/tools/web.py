"""Reads web pages for the agent: cached, bounded, and from no private address unless it is allowed."""

import hashlib
import ipaddress
import socket
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Timer
from typing import Any

import httpx2

from genesis_cluster.base.secrets.privacy import find_secrets, redact
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.memory.ingestion.documents import read_content
from genesis_cluster.faculties.tools.browser import rendered
from genesis_cluster.faculties.tools.fetched import PAGE_BYTES, Fetched

PAGE_SECONDS = 30
MOST_REDIRECTS = 5
LONGEST_URL = 2000
FRESH_SECONDS = 3600
MOST_CACHED = 200
EXTRACTED = ("text/html", "application/xhtml+xml", "application/pdf")
# IPv6 ranges that carry an IPv4 address, which may be a private one.
TRANSLATED = [ipaddress.ip_network(each) for each in ("64:ff9b::/96", "::/96", "::ffff:0:0/96", "2002::/16")]


@dataclass(frozen=True)
class Web:
    cache: Path
    allowed: Sequence[str] = ()
    """Host names, addresses and ranges."""
    browser: str = ""

    def read(self, url: str) -> str:
        """The page's text. It is data, whatever it says."""
        key = repr((url.partition("#")[0], sorted(self.allowed), self.browser))
        kept = self.cache / hashlib.sha256(key.encode()).hexdigest()
        with suppress(FileNotFoundError):
            if time.time() < kept.stat().st_mtime + FRESH_SECONDS:
                return kept.read_text("utf-8")
        deadline = time.monotonic() + PAGE_SECONDS
        page = self.fetch(url, deadline)
        if self.browser and page.media == "text/html":
            page = rendered(page, self.browser, self.fetch, deadline)
        text = _text_of(page)
        self._keep(kept, text)
        return text

    def fetch(self, url: str, deadline: float) -> Fetched:
        try:
            for _ in range(MOST_REDIRECTS + 1):
                if isinstance(answer := self._get(_checked(url), deadline), Fetched):
                    return answer
                url = answer
        except (httpx2.InvalidURL, UnicodeError, OverflowError):
            raise _refused(url, "is not a web address") from None
        except (httpx2.HTTPError, OSError, zlib.error) as error:
            cause = str(error) or type(error).__name__
            raise EnvironmentFault(
                "page_unreachable", f"{url:.200} cannot be fetched: {cause:.200}\nTry another."
            ) from None
        raise _refused(url, f"comes after more than {MOST_REDIRECTS} redirects")

    def _get(self, url: httpx2.URL, deadline: float) -> Fetched | str:
        """The page, or where it redirects to."""
        host = url.raw_host.decode()
        # The address that was checked is the one dialled, so a second DNS answer changes nothing.
        pinned = url.copy_with(host=self._address_of(host, str(url)))
        headers = {"Host": url.netloc.decode(), "User-Agent": "Genesis", "Accept-Encoding": "gzip"}
        seconds = max(0.01, deadline - time.monotonic())
        with (
            _hanging_up_after(seconds) as trace,
            httpx2.Client(trust_env=False, timeout=seconds) as client,
            client.stream(
                "GET", pinned, headers=headers, extensions={"sni_hostname": host, "trace": trace}
            ) as response,
        ):
            if response.has_redirect_location:
                return str(url.join(response.headers["location"]))
            if not response.is_success:
                raise _refused(url, f"answered {response.status_code}")
            content = _body(response, url)
        media = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        if response.charset_encoding and not content.startswith(b"%PDF-"):
            # If the name is unknown or untrue, the page is read as if it had none.
            with suppress(LookupError, ValueError):
                content = content.decode(response.charset_encoding).encode()
        return Fetched(str(url), media, content)

    def _address_of(self, host: str, url: str) -> str:
        found = sorted(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM), key=lambda each: each[0])
        addresses = [str(each[4][0]) for each in found]
        if not all(may_dial(host, address, self.allowed) for address in addresses):
            advice = f"The user can list {host:.200} in web_allow, and restart the node."
            raise InputError("private_address", f"{url:.200} is at a private address\n{advice}")
        return addresses[0]

    def _keep(self, file: Path, text: str) -> None:
        self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = file.with_suffix(f".{time.time_ns()}")
        draft.write_text(text, "utf-8")
        # Another goal may be pruning too.
        with suppress(FileNotFoundError):
            draft.replace(file)
            for old in sorted(self.cache.iterdir(), key=lambda each: each.stat().st_mtime)[:-MOST_CACHED]:
                old.unlink()


def may_dial(host: str, address: str, allowed: Sequence[str]) -> bool:
    ip = ipaddress.ip_address(address)
    for entry in allowed:
        with suppress(ValueError):
            if entry.lower() == host or ip in ipaddress.ip_network(entry, strict=False):
                return True
    return ip.is_global and not ip.is_multicast and not any(ip in each for each in TRANSLATED)


@contextmanager
def _hanging_up_after(seconds: float) -> Iterator[Callable[[str, dict[str, Any]], None]]:
    """A request's `trace`. Its timeout is for each read, so a server that dribbles would never reach that."""
    deadline = time.monotonic() + seconds

    def hang_up(line: socket.socket) -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    def trace(event: str, details: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            # A copy, since TLS takes the socket over.
            line = held.enter_context(details["return_value"].get_extra_info("socket").dup())
            timer = Timer(deadline - time.monotonic(), hang_up, [line])
            timer.start()
            held.callback(timer.cancel)

    with ExitStack() as held:
        try:
            yield trace
        finally:
            # To the reader, hanging up looks like a fault of the server's, or like the end of the page.
            if time.monotonic() >= deadline:
                raise TimeoutError(f"it takes over {PAGE_SECONDS} s")


def _body(response: httpx2.Response, url: httpx2.URL) -> bytes:
    def bounded(size: int) -> None:
        if size > PAGE_BYTES:
            raise _refused(url, f"takes over {PAGE_BYTES // 10**6} MB")

    content = bytearray()
    for chunk in response.iter_raw():
        content += chunk
        bounded(len(content))
    match response.headers.get("content-encoding", "identity").lower():
        case "identity":
            return bytes(content)
        case "gzip":
            # The library's own decoder could grow one chunk far beyond the limit.
            unpacked = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(content, PAGE_BYTES + 1)
            bounded(len(unpacked))
            return unpacked
    raise _refused(url, "is compressed in a way that it was not offered")


def _text_of(page: Fetched) -> str:
    if page.media in EXTRACTED or page.content.startswith(b"%PDF-"):
        return "\n\n".join(passage.text for passage in read_content(page.content, page.media, page.url, ""))
    # Cutting source code or JSON into passages would change it.
    with suppress(UnicodeDecodeError):
        if b"\0" not in page.content:
            return redact(page.content.decode("utf-8-sig").replace("\r\n", "\n"))
    raise _refused(page.url, "is not HTML, PDF or text in a known character set")


def _checked(text: str) -> httpx2.URL:
    url = httpx2.URL(text.strip() if len(text) <= LONGEST_URL else "")
    if url.scheme not in ("http", "https") or not url.host:
        raise httpx2.InvalidURL(text)
    if url.userinfo or find_secrets(text, by_entropy=False):
        raise InputError("secret_refused", "the address holds a secret\nLeave it out.")
    return url


def _refused(url: object, problem: str) -> InputError:
    return InputError("bad_page", f"{url!s:.200} {problem}\nTry another.")
