import ast

import pytest

from genesis_cluster.core.proposers.source import Sources, parse

FILES = {
    "plain": b"def f(a):\n    return a + 1\n",
    "crlf": b"def f(a):\r\n    return a + 1\r\n",
    "mixed endings": b"# one\r\n# two\rdef f(a):\n    return a + 1\r\n",
    "bom": b"\xef\xbb\xbfx = '\xc3\xa9'; y = x + 1\n",
    "cp1252": b"# coding: cp1252\ndef f(a):\n    return len('\x80\xe9') + 1\n",
    "non-ascii": "def f(é):\n    return len('日本🙂') * é + 1  # ñ\n".encode(),
    "form feed": b"\x0c\ndef f(a):\n    return a + 1\n",
    "no final newline": b"def f(a):\n\treturn a + 1",
}


def applied(data, edit):
    return data[: edit.start] + edit.replacement + data[edit.end :]


@pytest.mark.parametrize("data", FILES.values(), ids=FILES)
def test_only_the_edited_bytes_change(data):
    source = parse("m.py", data)
    total = next(node for node in ast.walk(source.tree) if isinstance(node, ast.BinOp))

    edit = source.edit(*source.span(total), source.segment(total).replace("+", "-"))

    assert edit.replacement == b"-"
    assert applied(data, edit) == data.replace(b"+", b"-")


def test_new_lines_take_the_files_encoding_ending_and_indentation():
    data = b"# coding: cp1252\r\ndef f(a):\r\n\treturn a"
    source = parse("m.py", data)
    at = source.offset(3)

    edit = source.edit(at, at, f"{source.indent_unit}a += '€☃'\n")

    assert applied(data, edit) == b"# coding: cp1252\r\ndef f(a):\r\n\ta += '\x80\\u2603'\r\n\treturn a"


def test_lines_that_stay_keep_their_own_endings_where_a_file_has_two_kinds():
    data = b"a = 1\r\nb = 2\nc = 3\r\nd = 4\r\n"
    source = parse("m.py", data)

    edit = source.edit(0, len(source.text), "import re\n" + source.text.replace("3", "5"))

    assert applied(data, edit) == b"import re\r\n" + data.replace(b"3", b"5")


@pytest.mark.parametrize(
    "data", [b"try:\n\tdef f():\n\t\tpass\nfinally:\n\tpass\n", b"def f(a,\n      b): pass\nif f:\n\tpass\n"]
)
def test_the_indentation_is_read_from_any_block(data):
    assert parse("m.py", data).indent_unit == "\t"


def test_a_name_is_found_in_any_encoding():
    text = "# coding: %s\ndef größe(): pass\n"
    sources = Sources({f"{name}.py": (text % name).encode(name) for name in ("latin-1", "utf-8")})

    assert len(list(sources.mentioning("def größe"))) == 2
    assert not list(sources.mentioning("def grüße"))


@pytest.mark.parametrize(
    "data",
    [b"def f(:\n", b"x = '\xff'\n", b"# coding: nonsense\n", b"x = 1\0", b"x = 1" + b" + 1" * 900],
    ids=["syntax", "bytes", "coding", "null", "depth"],
)
def test_an_unparsable_file_is_skipped(data):
    assert Sources({"m.py": data}).get("m.py") is None
