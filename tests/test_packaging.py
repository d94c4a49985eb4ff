import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_whole_package_and_its_command(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        [entry_points] = [wheel.read(name) for name in wheel.namelist() if name.endswith("entry_points.txt")]
    sources = (
        path for path in (ROOT / "genesis_cluster").rglob("*") if path.is_file() and path.suffix != ".pyc"
    )
    assert packed == {str(path.relative_to(ROOT)) for path in sources}
    assert b"genesis = genesis_cluster." in entry_points
