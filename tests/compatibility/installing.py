"""Virtualenvs that have a Genesis of their own, and borrow all other packages. Nothing is downloaded."""

import subprocess
import sys
import sysconfig

PACKAGES = sysconfig.get_path("purelib")
OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check")


def make_virtualenv(folder, python=sys.executable, packages=PACKAGES):
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    [own] = folder.glob("lib/python*/site-packages")
    (own / "borrowed.pth").write_text(f"{packages}\n")
    return folder


def install(source, virtualenv):
    pip = [virtualenv / "bin/python", "-P", "-m", "pip", "--quiet"]
    subprocess.run([*pip, "install", "--upgrade", *OFFLINE, source], check=True)
