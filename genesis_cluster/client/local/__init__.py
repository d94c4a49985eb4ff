"""Goals without a node: `verify` runs in the calling process, and the goal store is read directly."""


class NeedsNode(Exception):
    """The goal is the node's, and cannot go on without it."""
