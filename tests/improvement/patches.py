"""Changes to Genesis's real source."""

from genesis_cluster.base.integrity import ROOT
from genesis_cluster.core.workspace.states import read_state
from genesis_cluster.faculties.improvement.versions import PROPOSERS, Versions, base_digest
from genesis_cluster.stored.version_pb2 import Version
from genesis_cluster.v1.workspace_pb2 import Changes
from tests.instance import write

SEARCH = f"{PROPOSERS}search/proposer.py"
FAMILIES = f"{PROPOSERS}search/families/__init__.py"
PROMPTS = f"{PROPOSERS}rewrite/prompts.py"
BRIEFING = f"{PROPOSERS}agent/briefing.py"


def replacing(path, old, new):
    before = read_state(ROOT, path)
    assert old.encode() in before.content
    after = before.content.replace(old.encode(), new.encode(), 1)
    return Changes(before=[before], after=[{"path": path, "content": after}])


def appending(text, path=SEARCH):
    before = read_state(ROOT, path)
    return Changes(before=[before], after=[{"path": path, "content": before.content + f"{text}\n".encode()}])


def signed(home, name, changes, fate=Version.FATE_INSTALLED, **fields):
    """A version as if it had passed its checks."""
    version = Version(id=name, files=changes.after, **{"base": base_digest(), **fields})
    version.created.GetCurrentTime()
    Versions(home).mark(version, fate)
    return version


def small_checkout(folder):
    """One quick test stands in for Genesis's own."""
    test = "from genesis_cluster.core import proposers\n\ndef test_it():\n    assert proposers.__doc__\n"
    files = dict.fromkeys(["pyproject.toml", "hatch_build.py", "genesis_cluster/__init__.py"], "")
    return write(folder, files | {"tests/proposers/test_it.py": test})
