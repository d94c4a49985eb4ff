"""Gives every failure a class, so that a goal always has a next step."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from genesis_cluster.core.planning.token_budget import TokensSpent
from genesis_cluster.errors import GenesisError, Interrupted, TransientFault, from_bug, from_os_error

log = logging.getLogger(__name__)

INTERRUPTED_ELSEWHERE = TransientFault("interrupted", "a sandbox was stopped from outside\nSee node.log.")


class ProposerFailed(Exception):
    def __init__(self, proposer: str, error: GenesisError | TokensSpent) -> None:
        self.proposer = proposer
        self.error = error


@contextmanager
def blamed_on(proposer: str) -> Iterator[None]:
    """What goes wrong in here costs the goal one proposer, rather than its life."""
    try:
        with as_genesis_errors():
            yield
    except (GenesisError, TokensSpent) as error:
        raise ProposerFailed(proposer, error) from error


@contextmanager
def as_genesis_errors() -> Iterator[None]:
    try:
        yield
    except (GenesisError, Interrupted, TokensSpent, ProposerFailed):
        raise
    except OSError as error:
        log.exception("a goal's work failed")
        raise from_os_error(error) from error
    except Exception as error:
        log.exception("a goal's work failed")
        raise from_bug(error) from error
