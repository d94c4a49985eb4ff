"""Ranges of dates, as the command and the MCP server read them."""

import time

import pytest

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.ingestion.fields import filter_named


@pytest.fixture(autouse=True)
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("since", "until", "hours"),
    [
        ("2026-03-31", "2026-03-31", 24),
        ("20260331", " 31 March 2026", 24),
        ("2026-03-31", "2026-04-01", 48),
        ("2026-03-29", "2026-03-29", 23),
        ("2026-03-31T18:00", "2026-03-31", 6),
        ("2026-03-31", "2026-03-31T15:00", 15),
        ("2026-03-31", "March 31, 2026 3pm", 15),
        ("2026-03-31", "2026-04-01T00:00", 24),
    ],
)
def test_a_day_is_included_whole_and_a_time_is_exact(since, until, hours):
    where = filter_named([], [], since, until)
    assert where.until.seconds - where.since.seconds == hours * 3600


def test_a_range_that_runs_backwards_is_refused():
    with pytest.raises(InputError, match="earlier one first"):
        filter_named([], [], "2026-04-01", "2026-03-31")
