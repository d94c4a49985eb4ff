import ast
import gc

import pytest

from genesis_cluster.base.parsing import parse_literal, parse_python

NUMBERS = list(range(2000))


@pytest.fixture
def disturbances():
    """The next collections each parse something, as another thread might."""
    left = [None] * 3

    def disturb(phase, _):
        if left and phase == "start":
            left.pop()
            ast.parse("1")

    gc.collect()
    gc.callbacks.append(disturb)
    yield left
    gc.callbacks.remove(disturb)


def test_a_parse_outlasts_another_that_begins_in_its_midst(disturbances):
    assert len(parse_python(repr(NUMBERS), mode="eval").body.elts) == len(NUMBERS)
    assert not disturbances


def test_so_does_reading_a_literal(disturbances):
    assert parse_literal(repr(NUMBERS)) == NUMBERS
    assert not disturbances
