"""From files to the import graph."""

import grimp
import pytest

from genesis_cluster.faculties.introspection import When, read_graph
from tests.instance import write

LAYOUTS = {
    "src, with relative imports": (
        {
            "src/shop/__init__.py": "",
            "src/shop/cart.py": "from . import tax\nfrom ._compiled import add",
            "src/shop/tax.py": "from shop import RATE",
            "tests/test_cart.py": "from shop.cart import Cart",
        },
        {"shop.cart > shop.tax", "shop.tax > shop", "tests.test_cart > shop.cart"},
    ),
    "a namespace": (
        {
            "src/acme/pay.py": "import yaml, acme.other\nfrom acme import tax",
            "src/acme/tax.py": "",
            "src/acme/yaml.py": "",
        },
        {"acme.pay > acme.tax"},
    ),
    "flat scripts": (
        {
            "run-me.py": "import db",
            "db.py": "",
            "bin/a.py": "import b, json",
            "bin/b.py": "",
            "bin/json.py": "",
        },
        {"run-me > db", "bin.a > bin.b"},
    ),
    "a package in a subfolder": (
        {"backend/app/__init__.py": "", "backend/app/db.py": "", "tests/test_db.py": "import app.db"},
        {"tests.test_db > app.db"},
    ),
    "two projects with one module name": (
        {
            f"{p}/{name}": text
            for p in "ab"
            for name, text in {"pyproject.toml": "", "db.py": "", f"{p}1.py": "import db"}.items()
        },
        {"a1 > a.db", "b1 > b.db"},
    ),
    "a fixture named as a library": (
        {"a.py": "import requests", "tests/data/requests/__init__.py": ""},
        set(),
    ),
    "a stray __init__.py": ({"__init__.py": "", "a.py": "import b", "b.py": ""}, {"project.a > project.b"}),
    "ignored files and virtualenvs": (
        {
            "a.py": "",
            ".gitignore": "old/",
            "old/b.py": "import a",
            "env/pyvenv.cfg": "",
            "env/bin/c.py": "import a",
        },
        set(),
    ),
}


def edges(graph):
    return {f"{each.importer} > {each.imported}" for each in graph.imports}


@pytest.mark.parametrize(("files", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_imports_resolve_as_python_would(tmp_path, files, expected):
    assert edges(read_graph(write(tmp_path / "project", files))) == expected


def test_each_import_says_when_it_runs(tmp_path):
    source = """
        '''import h'''
        if typing.TYPE_CHECKING:
            import a
        else:
            import b
        class C:
            import c
            def method(self):
                import d, c
                return importlib.import_module("e")
        if not TYPE_CHECKING:
            import f
        if __name__ == "__main__":
            import g
        raise SystemExit("never run")
    """
    graph = read_graph(write(tmp_path, {"main.py": source} | {f"{name}.py": "" for name in "abcdefgh"}))
    assert {each.imported: each.when for each in graph.imports} == {
        "a": When.TYPE_CHECKING,
        "g": When.MAIN,
        **dict.fromkeys("de", When.FUNCTION),
        **dict.fromkeys("bcf", When.IMPORT_TIME),
    }


@pytest.mark.parametrize(
    "content",
    [b"\xef\xbb\xbf#\nimport b", b"# coding: cp1252\nimport b # \xe9", b"x = '\\d'\r\nimport b\r\n"],
)
def test_encodings_and_line_ends_are_read(tmp_path, content):
    graph = read_graph(write(tmp_path, {"a.py": content, "b.py": ""}))
    assert ([(each.imported, each.line) for each in graph.imports], graph.problems) == ([("b", 2)], {})


def test_a_broken_file_is_named_and_keeps_its_imports(tmp_path):
    broken = "from b import (\n  x)\nprint 'old'\ndef f():\n    '''\n    import d'''\n    import c\n"
    graph = read_graph(
        write(tmp_path, {"a.py": broken, "b.py": b"\0\xff", "c.py": "-" * 9000 + "1", "d.py": ""})
    )
    assert [(i.imported, i.line, i.when) for i in graph.imports] == [
        ("b", 1, When.IMPORT_TIME),
        ("c", 7, When.FUNCTION),
    ]
    assert graph.problems.keys() == {"a.py", "b.py", "c.py"}
    assert graph.problems["a.py"].startswith("line 3")


@pytest.mark.slow
def test_genesis_sees_itself_as_grimp_does():
    theirs = grimp.build_graph("genesis_cluster", cache_dir=None)
    assert edges(read_graph()) == {
        f"{name} > {other}"
        for name in theirs.modules
        for other in theirs.find_modules_directly_imported_by(name)
    }
