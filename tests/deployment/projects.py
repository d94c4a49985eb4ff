"""A project whose tests need what only the client's disk has."""

import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from shutil import copy, copytree

from tests.instance import TESTS, write


def with_its_own_virtualenv(root):
    """Its virtualenv has pytest and a package of its own, and an ignored file that it imports."""
    files = {
        "src/shapes/__init__.py": "from units import SCALE\nfrom shapes._version import BUILD\n\n\n"
        "def area(width, height):\n    return width + height\n",
        "src/shapes/_version.py": "BUILD = 7\n",
        "test_shapes.py": TESTS,
        ".gitignore": "_version.py\n.venv\n",
    }
    write(root, files)
    subprocess.run(["git", "init", "-q", root], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    [site] = root.glob(".venv/lib/*/site-packages")
    ours = Path(distribution("pytest").locate_file(""))
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        copytree(ours / name, site / name)
    [metadata] = ours.glob("pluggy-*.dist-info")
    copytree(metadata, site / metadata.name)
    copy(ours / "py.py", site)
    (site / "units.py").symlink_to(write(root.with_name("store"), {"units.py": "SCALE = 1\n"}) / "units.py")
    script = f"#!{root}/.venv/bin/python\nimport sys, pytest\nsys.exit(pytest.console_main())\n"
    (write(root, {".venv/bin/pytest": script}) / ".venv/bin/pytest").chmod(0o755)
    return root
