import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.core.workspace.git import query_git
from genesis_cluster.core.workspace.states import read_state
from genesis_cluster.errors import GenesisError
from genesis_cluster.faculties.trust.effectors import desktop, github
from genesis_cluster.faculties.trust.effectors.branches import CommitPatch
from genesis_cluster.faculties.trust.effectors.effector import Place, carry_out
from genesis_cluster.faculties.trust.effectors.files import ApplyPatch, WriteFile
from genesis_cluster.v1 import trust_pb2 as pb
from genesis_cluster.v1.goal_pb2 import Goal
from genesis_cluster.v1.workspace_pb2 import Changes, FileState
from tests.frontends.test_learning import commit, git
from tests.instance import BUGGY, FIXED, write


@pytest.fixture
def repo(tmp_path):
    root = write(tmp_path / "repo", {"sub é/shapes.py": BUGGY, "sub é/old.py": "", "notes.txt": "one\n"})
    git(root, "init")
    commit(root, "Begin", {})
    return root


@pytest.fixture
def place(tmp_path, repo):
    root = repo / "sub é"
    before = [read_state(root, name) for name in ("shapes.py", "old.py")]
    after = [FileState(path="shapes.py", content=FIXED.encode(), mode=before[0].mode)]
    patch = Goal(id="abc", repo=str(root)), Changes(before=before, after=after)
    patch[1].after.add(path="old.py", absent=True)
    return Place(Home(tmp_path / "home"), {}, lambda goal: patch, lambda goal, undone: None, None)


def run(effector, place, expected=pb.PHASE_SUCCEEDED):
    phase, note, receipt = carry_out(effector, effector.action().realm, place)
    assert phase == expected, note
    return receipt or note


def test_a_written_file_is_put_back_unless_it_has_changed_since(repo, place):
    (repo / "notes.txt").chmod(0o755)
    replacing, creating = (WriteFile(path=str(repo / name), content="two") for name in ("notes.txt", "a/b"))
    receipts = run(replacing, place), run(creating, place)
    assert (repo / "notes.txt").read_text() == "two" and os.access(repo / "notes.txt", os.X_OK)
    replacing.roll_back(place, receipts[0])
    assert (repo / "notes.txt").read_text() == "one\n"
    (repo / "a/b").write_text("mine")
    with pytest.raises(GenesisError, match="changed"):
        creating.roll_back(place, receipts[1])


def test_an_effect_that_cannot_be_checked_is_rolled_back(repo, place):
    class Unreadable(WriteFile):
        def verify(self, place, receipt):
            raise PermissionError(13, "Permission denied", "notes.txt")

    effector = Unreadable(path=str(repo / "notes.txt"), content="two")
    phase, note, _ = carry_out(effector, effector.realm, place)
    assert phase == pb.PHASE_FAILED and note.endswith("was rolled back")
    assert (repo / "notes.txt").read_text() == "one\n"


def test_a_write_that_leaves_the_working_tree_is_an_outside_write(repo, place, tmp_path):
    approved = WriteFile(path=str(repo / "link/file"), content="x")
    realm = approved.action().realm
    (repo / "link").symlink_to(tmp_path)
    assert (realm, carry_out(approved, realm, place)[0]) == (pb.REALM_FILES, pb.PHASE_FRUITLESS)
    for path in (repo / "link/file", repo / "../file", repo / ".git/hooks/pre-commit"):
        assert WriteFile(path=str(path), content="x").action().realm == pb.REALM_OUTSIDE
    assert "Genesis itself" in run(
        WriteFile(path=str(place.home.config), content=""), place, pb.PHASE_FRUITLESS
    )


def test_a_patch_for_files_that_have_moved_on_is_fruitless(repo, place):
    receipt = run(ApplyPatch(goal="abc"), place)
    assert "shapes.py" in run(ApplyPatch(goal="abc"), place, pb.PHASE_FRUITLESS)
    ApplyPatch(goal="abc").roll_back(place, receipt)
    assert query_git(repo, "status", "--porcelain") == ""


def test_a_commit_to_a_branch_leaves_the_users_work_alone(repo, place):
    write(repo, {"notes.txt": "staged\n", ".git/hooks/reference-transaction": "#!/bin/sh\nexit 1\n"})
    (repo / ".git/hooks/reference-transaction").chmod(0o755)
    git(repo, "add", "-A")
    effector, index = CommitPatch(goal="abc"), (repo / ".git/index").read_bytes()
    receipt = run(effector, place)
    assert query_git(repo, "show", "genesis/abc:sub é/shapes.py") == FIXED
    assert query_git(repo, "diff", "--name-status", "HEAD", "genesis/abc").split()[::3] == ["D", "M"]
    assert ((repo / ".git/index").read_bytes(), (repo / "sub é/shapes.py").read_text()) == (index, BUGGY)
    assert "exists" in run(effector, place, pb.PHASE_FRUITLESS)
    for name in ("a..b", "a//b"):
        assert "cannot be a branch" in run(CommitPatch(goal="abc", branch=name), place, pb.PHASE_FRUITLESS)
    assert "not what" in run(
        CommitPatch(goal="abc", branch="b", base="genesis/abc"), place, pb.PHASE_FRUITLESS
    )
    effector.roll_back(place, receipt)
    assert "genesis" not in query_git(repo, "branch")


class GitHub(BaseHTTPRequestHandler):
    """As GitHub's REST documentation describes these routes."""

    def answer(self):
        things, path = self.server.things, self.path.removeprefix("/repos/o/r")
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.headers["Authorization"] != "Bearer t":
            status, thing = 401, {"message": "Bad credentials"}
        elif self.command == "POST" and sent.get("head") == "unpushed":
            status, thing = 422, {"message": "Validation Failed", "errors": [{"field": "head"}]}
        elif self.command == "POST":
            names = {"id": 900} if path.endswith("comments") else {"id": 800, "number": len(things)}
            status, thing = 201, sent | names | {"state": "open", "html_url": "https://example.com/made"}
            things["/issues/comments/900" if path.endswith("comments") else f"{path}/{len(things)}"] = thing
        elif path not in things:
            status, thing = 404, {"message": "Not Found"}
        elif self.command == "DELETE":
            status, thing = 204, things.pop(path) and None
        else:
            things[path] |= sent
            status, thing = 200, things[path]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(thing).encode() if thing else b"")

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


def test_what_is_posted_to_github_is_read_back_and_can_be_withdrawn(place, request):
    server = HTTPServer(("127.0.0.1", 0), GitHub)
    server.things = {"": {"archived": False}}
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    request.addfinalizer(server.server_close)
    request.addfinalizer(server.shutdown)
    issue = github.OpenIssue(repo="o/r", title="A bug", body="Here")
    place.environ["GITHUB_API_URL"] = f"http://127.0.0.1:{server.server_port}"
    assert "GITHUB_TOKEN" in run(issue, place, pb.PHASE_FRUITLESS)
    place.environ["GITHUB_TOKEN"] = "t"
    pull = {"repo": "o/r", "title": "A fix", "base": "main"}
    assert "head" in run(github.OpenPullRequest(**pull, head="unpushed"), place, pb.PHASE_FAILED)
    posts = issue, github.Comment(repo="o/r", number=1, body="Seen"), github.OpenPullRequest(**pull, head="b")
    for effector, receipt in [(each, run(each, place)) for each in posts]:
        effector.roll_back(place, receipt)
    states = {path: thing.get("state") for path, thing in server.things.items() if path}
    assert states == {"/issues/1": "closed", "/pulls/3": "closed"}
    with pytest.raises(GenesisError, match="repo"):
        github.OpenIssue.read({"repo": "o/..", "title": "x"})


def test_text_reaches_the_desktop_as_text_and_a_lost_copy_is_a_failure(place, tmp_path):
    scripts = {
        "notify-send": 'printf "%s\\n" "$@" > "$0.seen"; echo 7',
        "xclip": 'if [ "$3" = -o ]; then head -c 9 "$0.seen"; else cat > "$0.seen"; fi',
    }
    folder = write(tmp_path / "bin", {name: f"#!/bin/sh\n{text}\n" for name, text in scripts.items()})
    subprocess.run(["chmod", "+x", *folder.iterdir()], check=True)
    place.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    run(desktop.Notify(title="--help", body="<b>$(id)</b>"), place)
    assert (folder / "notify-send.seen").read_text().endswith("--\n--help\n&lt;b&gt;$(id)&lt;/b&gt;\n")
    assert "display" in run(desktop.Copy(text="x"), place, pb.PHASE_FRUITLESS)
    place.environ["DISPLAY"] = ":9"
    run(desktop.Copy(text="café\n"), place)
    assert "effect" in run(desktop.Copy(text="longer than is kept"), place, pb.PHASE_FAILED)
