from genesis_cluster.core.proposers.candidates import spliced
from genesis_cluster.core.proposers.search.repeats import repeats
from genesis_cluster.internal.search_pb2 import Edit


def repeated(files, old, new):
    """The other files, after the edit of a.py has been made in them too."""
    start = files["a.py"].index(old)
    edits = repeats(Edit(path="a.py", start=start, end=start + len(old), replacement=new), files, files)
    return [spliced(files[path], [e for e in edits if e.path == path]) for path in files if path != "a.py"]


def test_a_last_line_without_an_ending_is_like_any_other():
    files = {"a.py": b"return a", "b.py": b"return a + b\nreturn a\n", "c.py": b"  return a"}

    assert repeated(files, b" a", b" -a") == [b"return a + b\nreturn -a\n", b"  return -a"]


def test_a_copy_takes_the_endings_and_the_margin_of_its_own_file():
    files = {"a.py": b"  go(a)\n", "b.py": b"\tgo(a)\r\n"}

    assert repeated(files, b"go", b"check(a)\n  go") == [b"\tcheck(a)\r\n\tgo(a)\r\n"]
