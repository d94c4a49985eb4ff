"""Who asked for something."""

import re

OWNER = "owner"
"""Whoever holds the home's own token, or works in the home without a node. No named token has this name."""

TOKEN_PREFIX = "genesis_"


def is_named_token(secret: str) -> bool:
    """By its form, so that one is known as such without the node's list, and after it was revoked."""
    return secret.startswith(TOKEN_PREFIX) and bool(
        re.fullmatch(r"[0-9a-f]{64}", secret[len(TOKEN_PREFIX) :])
    )
