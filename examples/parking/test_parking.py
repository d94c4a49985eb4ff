import pytest
from parking import fee


def test_whole_hours():
    assert fee(120) == 500


def test_a_begun_hour_is_charged_in_full():
    assert fee(61) == 500


def test_a_negative_stay_is_refused():
    with pytest.raises(ValueError):
        fee(-1)
