"""Runs a page's scripts in headless Chromium. It has no network of its own: `fetch` gets all for it."""

import os
import shutil
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from genesis_cluster.errors import EnvironmentFault, GenesisError
from genesis_cluster.faculties.tools.fetched import PAGE_BYTES, Fetched

if TYPE_CHECKING:
    from playwright.sync_api import Route

MOST_REQUESTS = 50
WANTED = ("document", "script", "xhr", "fetch")
# Whatever gets past the routing, such as a socket that a script opens, finds no host.
OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--no-proxy-server",
]


def rendered(
    page: Fetched, chromium: str, fetch: Callable[[str, float], Fetched], deadline: float
) -> Fetched:
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise _no_browser("the browser extra is not installed", 'Run pip install ".[browser]".') from None
    if not (program := shutil.which(chromium)):
        raise _no_browser(f"{chromium} is not a program", "Set browser to Chromium's path.")
    requests = iter(range(MOST_REQUESTS))

    def serve(route: "Route") -> None:
        request, number = route.request, next(requests, None)
        try:
            if number is None or request.method != "GET" or request.resource_type not in WANTED:
                return route.abort()
            answer = fetch(request.url, deadline) if number else page
            return route.fulfill(body=answer.content, content_type=_content_type(answer))
        except GenesisError:
            return route.abort()

    def left() -> float:
        return 1000 * max(1, deadline - time.monotonic())

    try:
        with sync_playwright() as playwright:
            # Chromium's own sandbox cannot start as root.
            browser = playwright.chromium.launch(
                executable_path=program, args=OFFLINE, chromium_sandbox=os.geteuid() != 0, timeout=left()
            )
            context = browser.new_context(service_workers="block", accept_downloads=False)
            context.route("**/*", serve)
            tab = context.new_page()
            tab.goto(page.url, wait_until="networkidle", timeout=left())
            html = tab.locator("html").inner_html(timeout=left())
    except Error as error:
        raise _no_browser(
            f"the browser failed: {error.message.splitlines()[0]:.200}", "Try another."
        ) from None
    return Fetched(page.url, page.media, f"<html>{html[:PAGE_BYTES]}</html>".encode())


def _content_type(answer: Fetched) -> str:
    """What is not UTF-8 may name its own character set, in a meta tag."""
    try:
        answer.content.decode()
    except UnicodeDecodeError:
        return answer.media
    return f"{answer.media}; charset=utf-8"


def _no_browser(problem: str, advice: str) -> EnvironmentFault:
    return EnvironmentFault("no_browser", f"{problem}\n{advice}")
