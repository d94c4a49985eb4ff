"""Sending, through Apprise. Each destination has one recipient, so that a retry repeats nobody's copy."""

# Apprise annotates its functions, but not its services.
# mypy: allow-untyped-calls

import html
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote, urlsplit, urlunsplit

from apprise import Apprise, NotifyBase, NotifyFormat
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.email import NotifyEmail
from apprise.plugins.telegram import NotifyTelegram

from genesis_cluster.errors import TransientFault
from genesis_cluster.frontends.channels import names
from genesis_cluster.frontends.channels.notice import Notice
from genesis_cluster.frontends.channels.settings import Channels, Email, Telegram, Webhook

SECONDS = 20
# Telegram's commands have up to 32 characters. The start of an id will do.
COMMAND_CHARACTERS = 32
PLACEHOLDER = "genesis@example.invalid"
SMTP_MODES = {"tls": "ssl", "starttls": "starttls", "none": "insecure"}

# Its failures are reported as errors, with the secrets taken out.
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").setLevel(logging.DEBUG)


@dataclass(frozen=True)
class Destination:
    name: str
    events: Sequence[str]
    send: Callable[[Notice], None]


def destinations_of(channels: Channels) -> list[Destination]:
    found = []
    if telegram := channels.telegram:
        for user in telegram.users:
            found.append(Destination(names.of_user(user), telegram.events, partial(_tell, telegram, user)))
    if email := channels.email:
        for address in email.to:
            found.append(Destination(names.of_address(address), email.events, partial(_mail, email, address)))
    if webhook := channels.webhook:
        found.append(Destination(names.WEBHOOK, webhook.events, partial(_post, webhook)))
    return list({each.name: each for each in found}.values())


def _tell(telegram: Telegram, user: int, notice: Notice) -> None:
    service = NotifyTelegram(telegram.token.get_secret_value(), [str(user)], detect_owner=False, **_manners())
    service.notify_url = telegram.prefix
    # Even in plain text, Telegram makes a link of each /command and URL. Inside <pre> it does not.
    body = f"<pre>{html.escape(notice.body, quote=False)}</pre>" if notice.body.strip() else ""
    commands = " ".join(f"/{each.replace(' ', '_')[:COMMAND_CHARACTERS]}" for each in notice.commands)
    text = f"<b>{html.escape(notice.title)}</b><br>{body}{html.escape(commands)}"
    _send(service, "", text, NotifyFormat.HTML)


def _mail(email: Email, address: str, notice: Notice) -> None:
    service = NotifyEmail(
        smtp_host=email.host,
        host=email.host,
        port=email.port,
        secure_mode=SMTP_MODES[email.security],
        user=email.user or None,
        password=email.password.get_secret_value() or None,
        from_addr=PLACEHOLDER,
        # Neither an auto-responder nor Genesis's own triage then takes it up.
        headers={"Auto-Submitted": "auto-generated", names.OWN_HEADER: notice.event},
        format="text",
        **_manners(),
    )
    # Apprise's own parser would take o'neil@example.org for neil@example.org, and refuses root@localhost.
    service.from_addr, service.targets = ["Genesis", email.sender], [(False, address)]
    _send(service, f"[Genesis] {notice.title}", _plain(notice), NotifyFormat.TEXT)


def _post(webhook: Webhook, notice: Notice) -> None:
    url, token = urlsplit(webhook.url.get_secret_value()), webhook.token.get_secret_value()
    service = NotifyJSON(
        secure=url.scheme == "https",
        host=url.netloc.rpartition("@")[2],
        user=url.username and unquote(url.username),
        password=url.password and unquote(url.password),
        # The query goes as it was written, since it may be signed.
        fullpath=urlunsplit(("", "", url.path or "/", url.query, "")),
        headers={"Authorization": f"Bearer {token}"} if token else None,
        payload={"event": notice.event, "id": notice.subject},
        format="text",
        **_manners(),
    )
    _send(service, notice.title, _plain(notice), NotifyFormat.TEXT)


def _manners() -> dict[str, object]:
    return {"cto": SECONDS, "rto": SECONDS, "redirect": False}


def _plain(notice: Notice) -> str:
    commands = "\n".join(f"genesis {each}" for each in notice.commands)
    return f"{notice.body}\n\n{commands}".strip()


def _send(service: NotifyBase, title: str, body: str, form: NotifyFormat) -> None:
    # Only the debug log has an SMTP server's reason. For the others, it has the secret URL.
    by_mail = isinstance(service, NotifyEmail)
    level = logging.DEBUG if by_mail else logging.WARNING
    with Apprise(service).notify(body, title, body_format=form, log_level=level) as result:
        if not result:
            reasons = [
                entry.message
                for entry in result.logs()
                if entry.level in ("WARNING", "ERROR") or "Exception" in entry.message
            ]
            raise TransientFault("not_delivered", " ".join(reasons) or "it was not accepted")
