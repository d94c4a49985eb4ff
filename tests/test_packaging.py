import subprocess
import sys
import tarfile
import zipfile

from genesis_cluster.base.integrity import MANIFEST, ROOT, Manifest, lock


def build(root, target, folder):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder], cwd=root, check=True
    )
    [built] = folder.iterdir()
    return built


def checkout_from_sdist(tmp_path):
    with tarfile.open(build(ROOT, "sdist", tmp_path / "sdist")) as sdist:
        sdist.extractall(tmp_path / "unpacked", filter="data")
    [checkout] = (tmp_path / "unpacked").iterdir()
    return checkout


def test_the_wheel_holds_the_whole_package_its_command_and_a_true_manifest(tmp_path):
    checkout = checkout_from_sdist(tmp_path)
    # Neither a stale manifest nor a file that git ignores may get into the wheel's.
    lock(checkout)
    (checkout / "genesis_cluster/base/safety/scan.py").write_text("# edited since\n")
    (checkout / "genesis_cluster/base/notes.txt").touch()
    (checkout / ".gitignore").write_text("notes.txt\n")

    with zipfile.ZipFile(build(checkout, "wheel", tmp_path / "wheel")) as wheel:
        packed = [name for name in wheel.namelist() if ".dist-info/" not in name]
        [entry_points] = [wheel.read(name) for name in wheel.namelist() if name.endswith("entry_points.txt")]
        wheel.extractall(tmp_path / "site")
    sources = (
        path for path in (ROOT / "genesis_cluster").rglob("*") if path.is_file() and path.suffix != ".pyc"
    )
    assert sorted(packed) == sorted({MANIFEST, *(str(path.relative_to(ROOT)) for path in sources)})
    assert b"genesis = genesis_cluster." in entry_points
    assert Manifest(tmp_path / "site").changed() == []
