"""One whole cycle of `genesis self improve`, and both kinds of rollback, on a real node.

The model is a script that knows the patch, so this shows the machinery and says nothing of any model's skill.
"""

import tempfile
import time
from pathlib import Path
from threading import Thread

from genesis_cluster.base.home import Home
from genesis_cluster.faculties.improvement.versions import Versions
from tests.improvement.patches import SEARCH, appending, signed
from tests.instance import Instance, write
from tests.stand_in import StandIn

GOAL = "Edit search should try zfill and rjust in place of each other"
CALLS = "genesis_cluster/core/proposers/search/families/calls.py"
DRAFT = """```python
from genesis_cluster.core.proposers.search.families import calls


def test_zfill_is_tried_for_rjust():
    assert "zfill" in calls._METHODS["rjust"]
```"""
STEPS = [
    f'<plan><steps>[{{"kind": "edit", "target": "{CALLS}", "intent": "add the pair"}}]</steps></plan>',
    f"<edit><path>{CALLS}</path>"
    '<search>    "match search fullmatch, start end, bisect_left bisect_right, basename dirname"</search>'
    '<replace>    "match search fullmatch, start end, bisect_left bisect_right, basename dirname, "\n'
    '    "rjust zfill"</replace></edit><submit/>',
]
TICKETS = {
    "tickets.py": "def label(number, width):\n    return str(number).rjust(width)\n",
    "test_tickets.py": "from tickets import label\n\ndef test_label():\n"
    "    assert [label(7, 3), label(42, 5), label(123, 2)] == ['007', '00042', '123']\n",
}


def scripted_model() -> StandIn:
    server, steps = StandIn(), list(STEPS)

    def reply(handler: object) -> None:
        cue = server.bodies[-1]["messages"][0]["content"]
        text = (
            DRAFT if "tests first" in cue else steps.pop(0) if "through tools" in cue and steps else "Fine."
        )
        server.says(text).replies.pop()(handler)

    server.answers(200, {"data": []}).replies.append(reply)
    Thread(target=server.serve_forever, daemon=True).start()
    return server


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        genesis, repo = Instance(Path(folder, "home")), write(Path(folder, "tickets"), TICKETS)
        hosted = {"OPENAI_BASE_URL": f"{scripted_model().url}/v1", "OPENAI_API_KEY": "none"}

        def run(*arguments: object, code: int = 0, **variables: str) -> None:
            print("\n$ genesis", *arguments, flush=True)
            began = time.monotonic()
            ended = genesis.run(*arguments, **variables)
            print(f"{ended.stderr}{ended.stdout}[exit {ended.returncode}, {time.monotonic() - began:.0f} s]")
            assert ended.returncode == code

        def solve(code: int) -> None:
            run("solve", "--repo", repo, code=code, GENESIS_SCHEMAS="false", GENESIS_MAX_CANDIDATES="200")

        try:
            solve(code=1)
            run("self", "improve", GOAL, "--model", "openai:scripted", "--max-seconds", 1800, **hosted)
            [version] = genesis.json("self", "versions")["versions"]
            run("approve", version["id"])
            solve(code=0)
            run("self", "rollback")
            solve(code=1)

            # No patch like this gets through the checks, so it is signed here.
            home = Home(genesis.home)
            crash = "import os\nif 'RAY_JOB_ID' in os.environ:\n    raise ImportError('not in an actor')"
            signed(home, "crashing", appending(crash, SEARCH))
            run("goals")
            assert Versions(home).current() is None
            run("self", "versions")
            run("audit")
        finally:
            genesis.run("down")


if __name__ == "__main__":
    main()
