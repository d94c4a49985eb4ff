"""Each release leaves a folder in `releases`, written by `release.py`. Its files never change afterwards."""

import json
import sys
import tarfile
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("releases")
RELEASES = sorted(FOLDER.glob("*"))
ROOT = FOLDER.parents[2]
# A version that is listed here is out: it is never recorded again, and upgrades from it are tested.
COMMITS = {"0.1.0": "fe7fa1d"}

# Where a release is installed while it is recorded, and where its home and its user's files are.
INSTALLATION, SAMPLE = Path("/opt/genesis"), Path("/srv/sample")
# The unfinished goal's tests run wherever that goal is resumed.
SYSTEM_PYTHON = Path("/usr/bin/python3")
PASSPHRASE = "a sample passphrase"
# So that nothing but the questions touches the home.
AT_REST = {"GENESIS_DREAMS": "false", "GENESIS_MIND_SECONDS": "3600", "GENESIS_BACKUP_PASSPHRASE": PASSPHRASE}
EDITOR_SETTINGS = {"theme": "dark"}
WITH_PATHS = ("home/backup.json", "home/setup/ledger.json", "user/.claude.json", "user/.claude/settings.json")


def each_of(releases):
    return pytest.mark.parametrize("release", releases, ids=lambda release: release.name)


each_release = each_of(RELEASES)
# 0.1.0 kept a home at rest, and nothing outside it. `test_upgrade.py` makes the rest with that release.
IN_USE = [release for release in RELEASES if (release / "outside.tar.xz").exists()]


def unpack(release, folder):
    """`folder` takes the place of SAMPLE, and this Genesis that of INSTALLATION."""
    for name in release.glob("*.tar.xz"):
        with tarfile.open(name) as archive:
            archive.extractall(folder, filter="data")
    for file in filter(Path.exists, (folder / name for name in WITH_PATHS)):
        text = file.read_text("utf-8").replace(str(SAMPLE), str(folder))
        file.write_text(text.replace(str(INSTALLATION / ".venv"), sys.prefix), "utf-8")


def answers_of(release):
    return json.loads((release / "answers.json").read_text("utf-8"))
