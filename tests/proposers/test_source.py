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


@pytest.mark.parametrize(
    "data",
    [b"def f(:\n", b"x = '\xff'\n", b"# coding: nonsense\n", b"x = 1\0", b"x = 1" + b" + 1" * 900],
    ids=["syntax", "bytes", "coding", "null", "depth"],
)
def test_an_unparsable_file_is_skipped(data):
    assert Sources({"m.py": data}).get("m.py") is None
