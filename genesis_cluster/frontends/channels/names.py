"""What the jobs are called, in the ledger and in `genesis channels`."""

from genesis_cluster.frontends.channels.settings import Channels

START, NEWS, PEERS, BOT, IMAP, WEBHOOK = "start", "node", "peers", "telegram", "imap", "webhook"
OWN_HEADER = "X-Genesis-Event"


def of_user(user: int) -> str:
    return f"telegram:{user}"


def of_address(address: str) -> str:
    return f"email:{address}"


def of_jobs(channels: Channels) -> list[str]:
    found = [BOT, *map(of_user, channels.telegram.users)] if channels.telegram else []
    found += map(of_address, channels.email.to if channels.email else ())
    return list(
        dict.fromkeys(found + ([WEBHOOK] if channels.webhook else []) + ([IMAP] if channels.imap else []))
    )
