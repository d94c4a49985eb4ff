import subprocess
import sys

import pytest

from genesis_cluster.core.sandbox.isolation.backends import clear_scratch, diagnose, open_sandbox
from genesis_cluster.errors import InputError

# Forbids the named calls to itself, as a container's profile would, and then asks for a sandbox.
RESTRICTED = """
import ctypes, struct, sys
from pathlib import Path
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.core.sandbox.isolation import seccomp
from genesis_cluster.core.sandbox.isolation.backends import open_sandbox
from genesis_cluster.core.sandbox.isolation.syscalls import syscall
rules = seccomp._compile([*seccomp._EVERYWHERE, seccomp.Rule(sys.argv[2], seccomp._MISSING)])
program = ctypes.create_string_buffer(rules)
syscall("prctl", 38, 1, 0, 0, 0)
syscall("seccomp", 1, 0, struct.pack("HP", len(rules) // 8, ctypes.addressof(program)))
try:
    print(open_sandbox(0, Path(sys.argv[1])).name)
except EnvironmentFault as fault:
    print(fault.code, fault)
"""


def choice_without_user_namespaces(scratch, missing_calls=""):
    return subprocess.check_output([sys.executable, "-c", RESTRICTED, scratch, missing_calls], text=True)


def test_landlock_takes_over_where_user_namespaces_are_forbidden(tmp_path):
    if problem := diagnose()["landlock"]:
        pytest.skip(problem)
    assert choice_without_user_namespaces(tmp_path) == "landlock\n"


def test_with_no_back_end_the_error_gives_both_causes_and_a_next_step(tmp_path):
    cause, advice = choice_without_user_namespaces(tmp_path, "landlock_create_ruleset").splitlines()
    assert cause.startswith("no_sandbox no sandbox works here (bubblewrap: ")
    assert "landlock: the kernel does not offer it" in cause
    assert "install bubblewrap" in advice


def test_an_unknown_back_end_is_refused(tmp_path):
    with pytest.raises(InputError, match="no sandbox 9"):
        open_sandbox(9, tmp_path)


def test_clearing_scratch_copes_with_locked_folders_and_spares_link_targets(tmp_path):
    kept = tmp_path / "kept"
    kept.touch(mode=0o400)
    locked = tmp_path / "scratch/box/work"
    locked.mkdir(parents=True)
    (locked / "link").symlink_to(kept)
    locked.chmod(0)
    clear_scratch(tmp_path / "scratch")
    clear_scratch(tmp_path / "missing")
    assert not list((tmp_path / "scratch").iterdir())
    assert kept.stat().st_mode & 0o777 == 0o400
