import errno
import os
import shutil

import pytest

from genesis_cluster.errors import from_os_error
from tests.instance import write


@pytest.mark.parametrize("way", ["file", "folder", "open file"])
def test_a_full_disk_names_the_home_and_not_what_was_copied_there(tmp_path, monkeypatch, way):
    source, home = write(tmp_path / "installation", {"probe.py": "pass"}), write(tmp_path / "home", {"a": ""})
    monkeypatch.setenv("GENESIS_HOME", str(home))

    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "sendfile", no_room)
    monkeypatch.setattr(os, "copy_file_range", no_room, raising=False)
    with pytest.raises(OSError) as raised:
        {
            "file": lambda: shutil.copy(source / "probe.py", home),
            "folder": lambda: shutil.copytree(source, home / "copy"),
            "open file": no_room,
        }[way]()
    fault = from_os_error(raised.value)
    assert (fault.code, str(home) in fault.message, str(source) in fault.message) == (
        "disk_full",
        True,
        False,
    )
