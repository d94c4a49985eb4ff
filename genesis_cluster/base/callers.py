"""Who asked for something."""

OWNER = "owner"
"""Whoever holds the home's own token, or works in the home without a node. No named token has this name."""
