import pytest

from genesis_cluster.core.sandbox.probe.naming import pair_ids


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (["a.py::t[1]", "a.py::t[x]"], ["a.py::t[x]", "a.py::t[2]"], {"a.py::t[2]": "a.py::t[1]"}),
        (
            ["a.py::t[b]", "a.py::t[a]"],
            ["a.py::t[c]", "a.py::t[d]"],
            {"a.py::t[c]": "a.py::t[b]", "a.py::t[d]": "a.py::t[a]"},
        ),
        (["a.py::t[1]"], ["a.py::t[2]", "a.py::t[3]"], {}),
        (["a.py::t[1]"], ["a.py::u[1]"], {}),
        (["test_1.py::t"], ["test_2.py::t"], {}),
        (["[x]/a.py::t[1]"], ["[x]/a.py::u[1]"], {}),
        (["s::at 17:03 id 9fe2"], ["s::at 9:59 id c01d"], {"s::at 9:59 id c01d": "s::at 17:03 id 9fe2"}),
        (["s::adds"], ["s::subtracts"], {}),
    ],
)
def test_only_ids_that_stand_in_each_others_place_are_paired(old, new, expected):
    assert pair_ids(old, new) == expected
