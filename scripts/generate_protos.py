"""Regenerate the committed protobuf code, or with --check, fail if it is stale."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROTO = ROOT / "proto"


def generate() -> dict[Path, bytes]:
    protos = sorted(PROTO.rglob("*.proto"))
    services = [path for path in protos if "\nservice " in path.read_text()]
    # protoc looks for the mypy plugins on PATH.
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as out:
        for options, sources in (
            ([f"--python_out={out}", f"--mypy_out=quiet:{out}"], protos),
            ([f"--grpc_python_out={out}", f"--mypy_grpc_out=quiet:{out}"], services),
        ):
            if sources:
                command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTO}", *options, *sources]
                subprocess.run(command, check=True, env=variables)
        return {ROOT / path.relative_to(out): path.read_bytes() for path in Path(out).rglob("*_pb2*")}


def main() -> None:
    wanted = generate()
    present = {path: path.read_bytes() for path in ROOT.glob("genesis_cluster/*/*_pb2*")}
    stale = sorted(path for path in wanted.keys() | present.keys() if wanted.get(path) != present.get(path))
    if "--check" in sys.argv and stale:
        names = ", ".join(str(path.relative_to(ROOT)) for path in stale)
        sys.exit(f"generated code is stale: {names}\nRun `make protos` and commit the result.")
    for path in stale:
        if path in wanted:
            path.write_bytes(wanted[path])
        else:
            path.unlink()


if __name__ == "__main__":
    main()
