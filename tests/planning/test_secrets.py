"""What a goal's model is shown of a project's secrets. The model is scripted; the sandboxes are real."""

import re
import subprocess

import pytest

from genesis_cluster.core.evaluation.verdict import Evaluation
from genesis_cluster.core.planning.masked_project import MaskedProject
from genesis_cluster.core.planning.schedule import AGENT
from genesis_cluster.core.proposers.candidates import spliced
from genesis_cluster.core.proposers.rewrite.replies import Unusable
from genesis_cluster.core.workspace.environment_bundle import pack
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.stored.goal_pb2 import Policy
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.sandbox_pb2 import RunRequest
from genesis_cluster.v1.workspace_pb2 import Environment
from tests.in_process import HOSTED, ScriptedModel
from tests.instance import FIX, shapes, write
from tests.proposers.agent.scripted import Scripted, call
from tests.results import NEW_TEST

PLACEHOLDER = re.compile(r"REDACTED_[0-9a-f]{12}")
PASSING = (Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW)


def only(in_process, proposer):
    policy = Policy(lanes=[{"proposer": proposer}], expectation={"chosen": {"success": 0.5}})
    in_process.experience.advise = lambda state, problem: policy


def test_the_agent_finds_no_secret_by_any_route_and_its_edit_keeps_the_real_one(in_process, tmp_path):
    files = {
        ".env": "PHRASE=plain old words\nDEBUG=true\n",
        ".env.example": "PHRASE=fill me in\n",
        ".gitignore": ".netrc\n",
        ".netrc": "machine example.com login me password swordfish\n",
        "db.conf": 'password="Tr0ub4dor" timeout=0\n',
    }
    repo = write(tmp_path / "repo", files)
    subprocess.run(["git", "init", "-q", repo], check=True)
    everything = 'cat .env .netrc; git cat-file --batch-all-objects --batch; echo "$PASSED"'

    class Editing(Scripted):
        def complete(self, prompt, cancel, on_text=None):
            if len(self.prompts) == 1:
                line = prompt.turns[-1].results[0].text.removeprefix("1|")
                wrong = line.replace("timeout=0", "timeout=1")
                self.replies += [
                    [call("edit", path="db.conf", search=line, replace=f"{wrong} REDACTED_0123456789ab")],
                    call("submit"),
                    [
                        call("edit", path="db.conf", search=" REDACTED_0123456789ab", replace=" "),
                        call("submit"),
                    ],
                    [call("revert", path="db.conf")],
                    [call("edit", path="db.conf", search=line, replace=line[:-1] + "5"), call("submit")],
                ]
            return super().complete(prompt, cancel)

    in_process.model = Editing(
        [
            call("read", path="db.conf"),
            call("read", path=".env"),
            call("grep", pattern="PHRASE|password=.Tr0"),
            call("create", path=".env", content="A=1"),
            call("run", command=f"cat .env db.conf; ({everything}) | grep -av timeout | tr a-z A-Z"),
        ]
    )
    only(in_process, AGENT)
    spec = in_process.spec(
        repo, 'cat .env .netrc; echo "$PASSED"; grep -rq "4dor. timeout=5" .', models=HOSTED
    )
    spec.workspace.environment.mounts.append(str(repo / ".netrc"))
    spec.workspace.environment.variables["PASSED"] = "open sesame"
    goal = in_process.until(in_process.planner.submit("goal0001", spec, {}).id)

    assert goal.status in PASSING and '+password="Tr0ub4dor" timeout=5\n' in goal.patch
    assert "REDACTED" not in goal.patch
    seen = str(in_process.model.prompts).lower()
    assert [each for each in ("old words", "swordfish", "sesame", "tr0ub4dor") if each in seen] == []
    _, read, found, created, ran = (result.text for result in in_process.model.prompts[1].turns[-1].results)
    assert "holds secrets" in read and found == ".env.example:1|PHRASE=fill me in" and "Error" in created
    assert "PHRASE=REDACTED\nDEBUG=true" in ran and "FILL ME IN" in ran
    assert "cannot be written" in in_process.model.told(3)
    assert all(f"[redacted value of {name}]" in in_process.model.told(4) for name in ("PHRASE", "PASSED"))


def test_secret_files_that_travel_in_a_kit_are_kept_from_output_and_from_the_agent(in_process, tmp_path):
    files = {".gitignore": "local/\n", "local/a/b/.env": "PHRASE=plain old words\n", "local/data": "public"}
    repo = write(tmp_path / "repo", files)
    workspace = in_process.spec(repo, "true").workspace
    workspace.environment.mounts[:] = [str(repo / "local")]
    packed = pack(workspace.environment, [])
    in_process.planner.put_blobs([packed.snapshot.SerializeToString(), *map(packed.read, packed.sources)])
    worker = in_process.services.pool.workers[0]

    def output(command):
        return worker.run(command, RunRequest(workspace=workspace, command=command), Candidate()).output

    assert output("cat local/a/b/.env") == "PHRASE=[redacted value of PHRASE]\n"
    with in_process.records.trees.checkout(workspace.snapshot) as tree:
        workspace.environment.CopyFrom(ProjectSecrets(tree, workspace.environment).emptied_environment())
    assert output("cat local/data local/a/b/.env 2>/dev/null | tr a-z A-Z") == "PUBLIC"


def test_the_rewriter_mends_a_line_that_holds_a_secret(in_process, tmp_path):
    source = 'def login():\n    return dict(password="Tr0ub4dor", user=open(".env").read()[5:-1])\n'
    test = "from db import login\n\ndef test_it():\n    assert login()['user'] == 'guest'\n"
    files = {"db.py": source, "test_db.py": test, ".env": f"USER={'long winded name ' * 6}ending\n"}

    def reply(prompt):
        name = PLACEHOLDER.search(str(prompt))[0]
        return f'```python\ndef login():\n    return dict(password="{name}", user="guest")\n```'

    in_process.model = ScriptedModel(reply)
    in_process.model.context_tokens = 32_000
    only(in_process, "rewrite")
    goal = in_process.until(in_process.submit(write(tmp_path / "repo", files), models=HOSTED))
    assert '+    return dict(password="Tr0ub4dor", user="guest")' in goal.patch
    assert not re.search("Tr0ub4dor|winded|ending", str(in_process.model.prompts))


@pytest.fixture
def project(tmp_path):
    files = {
        ".env": "API_SECRET=swordfish\nDB_PASSWORD=bookshop\n",
        "bookshop/a.py": 'import bookshop\nlogin("swordfish")\npassword = "Tr0ub4dor"\n',
    }
    tree = Tree.of_folder(write(tmp_path / "repo", files))
    return MaskedProject(tree.files, ProjectSecrets(tree, Environment(root=str(tree.path))), b"key")


def test_a_secret_in_code_may_move_but_one_from_a_secret_file_may_not_spread(project):
    shown = project["bookshop/a.py"]
    known, own = (name.encode() for name in PLACEHOLDER.findall(shown.decode()))
    assert shown.startswith(b"import bookshop\n")
    assert spliced(b"", project.real_edits([Edit(path="b.py", replacement=own)])) == b"Tr0ub4dor"
    assert "Tr0ub4dor" not in project.mask_output("printed Tr0ub4dor")
    for written in (known, own[:-3], b"[redacted password]"):
        with pytest.raises(Unusable, match=r"cannot be written into b\.py"):
            project.real_edits([Edit(path="b.py", replacement=written)])


def test_a_judged_change_to_a_secret_file_is_not_remembered(in_process, tmp_path):
    repo = write(tmp_path / "repo", {".env": "A=first words\n", "a.txt": "one\n"})
    patch = (
        "--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-A=first words\n+A=second words\n"
        "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+two first words\n"
    )
    remembered = []
    in_process.memory.import_ = remembered.append
    in_process.until(in_process.submit(repo, test="true", patch=patch.encode()))
    in_process.restart()
    assert "+two [redacted value of A]" in str(remembered) and "words" not in str(remembered)


def test_evidence_loses_secrets_as_findings_do(in_process, tmp_path, monkeypatch):
    phrase, key = "plain old words", "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    judge, suggestions = Evaluation.verdict, [NEW_TEST + f"+# {phrase}\n", NEW_TEST + f"+# {key}\n", NEW_TEST]
    offered = iter(suggestions)

    def verdict(evaluation):
        found, said = judge(evaluation), f"{phrase} and {key}"
        found.findings.add(check="safety_scan", message=said)
        found.evidence.differences.add(input=said, before=said, after=said)
        found.evidence.suggested_tests = next(offered)
        return found

    monkeypatch.setattr(Evaluation, "verdict", verdict)
    repo = write(shapes(tmp_path / "repo"), {".env": f"PHRASE={phrase}\n"})
    goals = [in_process.until(in_process.submit(repo, patch=FIX.encode())) for _ in suggestions]
    assert [goal.evidence.suggested_tests for goal in goals] == ["", "", NEW_TEST]
    assert goals[0].evidence.differences[-1].after.startswith("[redacted value of PHRASE] and [redacted ")
    assert phrase not in str(goals) and key not in str(goals)
