"""Notifications and the clipboard, through the desktop's own programs."""

import html
import shutil
import subprocess

from pydantic import Field

from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.faculties.trust.effectors.effector import Effector, Place, Receipt
from genesis_cluster.v1.trust_pb2 import Realm, Risk

SECONDS = 10
NO_NUL = r"^[^\x00]*$"
# For each display's variable, the commands that copy and paste.
CLIPBOARDS = {
    "WAYLAND_DISPLAY": (["wl-copy"], ["wl-paste", "--no-newline"]),
    "DISPLAY": (["xclip", "-selection", "clipboard"], ["xclip", "-selection", "clipboard", "-o"]),
}


class Notify(Effector):
    """Show a desktop notification."""

    name, realm, risk = "notify", Realm.REALM_DESKTOP, Risk.RISK_LOW
    title: str = Field(min_length=1, max_length=200, pattern=NO_NUL)
    body: str = Field("", max_length=4000, pattern=NO_NUL)

    def summary(self) -> str:
        return f"notify: {self.title}"

    def check(self, place: Place) -> None:
        if not shutil.which("notify-send", path=place.environ.get("PATH")):
            raise EnvironmentFault("no_desktop", "notifications need notify-send\nInstall libnotify-bin.")

    def perform(self, place: Place) -> Receipt:
        # The body is markup, and notify-send reads backslash escapes in it.
        body = html.escape(self.body, quote=False).replace("\\", "\\\\")
        command = ["notify-send", "--print-id", "--app-name=Genesis", "--", self.title, body]
        return {"id": _run(place, command).strip()}

    def verify(self, place: Place, receipt: Receipt) -> bool:
        return receipt["id"].isdecimal() and int(receipt["id"]) > 0


class Copy(Effector):
    """Put text on the clipboard. What was there is not kept, since it is often a password."""

    name, realm, risk = "copy", Realm.REALM_DESKTOP, Risk.RISK_MEDIUM
    text: str = Field(min_length=1)

    def summary(self) -> str:
        return f"copy {len(self.text):,} characters to the clipboard"

    def check(self, place: Place) -> None:
        _clipboard(place)

    def perform(self, place: Place) -> Receipt:
        _run(place, _clipboard(place)[0], self.text)
        return {}

    def verify(self, place: Place, receipt: Receipt) -> bool:
        return _run(place, _clipboard(place)[1]) == self.text


def _clipboard(place: Place) -> tuple[list[str], list[str]]:
    for display, (copy, paste) in CLIPBOARDS.items():
        if place.environ.get(display) and shutil.which(copy[0], path=place.environ.get("PATH")):
            return copy, paste
    raise EnvironmentFault(
        "no_desktop", "the clipboard needs a display\nInstall wl-clipboard or xclip there."
    )


def _run(place: Place, command: list[str], feed: str | None = None) -> str:
    # A program that copies stays behind to serve the text, and would hold a pipe open.
    output = subprocess.PIPE if feed is None else subprocess.DEVNULL
    try:
        done = subprocess.run(
            command,
            env=place.environ,
            input=(feed or "").encode(),
            stdout=output,
            stderr=subprocess.DEVNULL,
            timeout=SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        raise EnvironmentFault(
            "no_desktop", f"{command[0]} failed\nCheck that a desktop is running."
        ) from None
    return (done.stdout or b"").decode(errors="replace")
