"""A result in a terminal, and as JSON, Markdown and SARIF."""

import json
import re
import subprocess
from contextlib import nullcontext
from html.parser import HTMLParser
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.frontends.cli import goals
from genesis_cluster.frontends.cli.following import Format, conclude, print_goal
from genesis_cluster.frontends.cli.formats.diffs import diff_stat, edited_paths
from genesis_cluster.v1.goal_pb2 import Goal
from tests.instance import FIX, shapes, write
from tests.results import BROKEN, DOUBT, FLAKY, MUTANT, NEW_TEST, failed_search, judged, probed, repaired

HOSTILE = [
    "<script>alert(1)</script><img src=x onerror=y> </details> <!--",
    "[click](https://example.org) ![x](https://example.org/x.png) https://example.org www.example.org",
    "@octocat #12 owner/repo#3 :tada: $x$ **bold** &amp;",
    "a | b\n|---|---|\n# heading\n\n> quote\n- [ ] task",
    "```\n@octocat\n````\n~~~\n`",
    "` @octocat `` \\",
    "`" * 400 + " @octocat",
    "\x1b[2J\x07\r\x00\x9b\u202e\u2028 @octocat",
    " ",
]


@pytest.fixture
def printed(capsys):
    def run(goal, format=Format.TEXT, **options):
        print_goal(goal, format, **options)
        return capsys.readouterr().out

    return run


@pytest.fixture
def sarif(printed):
    def run(goal):
        document = json.loads(printed(goal, Format.SARIF))
        assert document["version"] == "2.1.0"
        (only,) = document["runs"]
        return only

    return run


def saying(text, times=1):
    """A goal with the text wherever users' text can go."""
    names = [text] * times
    lists = ("fixed", "added", "changed", "removed", "broken", "still_failing", "cannot_run", "flaky")
    finding = DOUBT | {"message": "\n".join(names), "path": text, "test": text}
    return Goal(
        id="804e7e014342",
        status="STATUS_NEEDS_REVIEW",
        description=text,
        reasons=[f"{text} {number}" for number in range(times)],
        findings=[finding | {"check": f"check_{number % 20}"} for number in range(times)],
        patch=FIX + "\n".join(names),
        suspects=[{"path": text, "line": 1}] * times,
        nearest_miss={"patch": "\n".join(names), "test": text, "message": "\n".join(names)},
        evidence={
            "sandbox": "landlock",
            "test_command": text,
            **dict.fromkeys([*lists, "cut_short"], names),
            "differences": [dict.fromkeys(("input", "before", "after", "test"), text)] * times,
            "suggested_tests": "\n".join(names),
        },
    )


class Rendered(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.prose, self.in_code = set(), "", False
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.in_code = tag == "code"

    def handle_endtag(self, tag):
        self.in_code = False

    def handle_data(self, text):
        self.prose += "" if self.in_code else text


def test_json_has_findings_with_null_where_there_is_no_place(printed):
    result = json.loads(printed(judged("REJECTED", BROKEN, FLAKY), Format.JSON))
    assert result["findings"] == [
        BROKEN | {"severity": "reject"},
        FLAKY | {"severity": "note", "path": None, "line": None},
    ]
    assert result["change"] == "the working tree against main (3f2a9c1)"
    assert (result["suspects"], result["nearest_miss"]) == ([], None)
    expected = {
        "added": ["test_shapes.py::test_oblong"],
        "changed": [],
        "removed": [],
        "broken": [BROKEN["test"]],
        "still_failing": [],
        "cannot_run": ["test_web.py::test_fetch"],
        "checks_skipped": ["imports_resolve"],
        "untested": [],
        "log": "5c1d09aa",
    }
    assert {name: result["evidence"][name] for name in expected} == expected


def test_json_has_the_suspects_and_nearest_miss_of_a_failed_search(printed):
    result = json.loads(printed(failed_search(), Format.JSON))
    assert result["suspects"][0] == {"path": "shapes.py", "line": 2}
    assert result["nearest_miss"] == {"patch": FIX, "test": "test_shapes.py::test_names", "message": "3 != 4"}
    assert (result["findings"], result["change"], result["evidence"]["log"]) == ([], None, None)


def test_the_terminal_leads_with_the_verdict_and_what_to_look_at(printed):
    assert printed(judged("REJECTED", BROKEN, DOUBT, FLAKY)).splitlines() == [
        "rejected: goal 804e7e014342",
        "  the working tree against main (3f2a9c1): 1 file, +1 -1",
        "",
        "  reject    test_shapes.py:4",
        "            test_shapes.py::test_square passed before, and fails now: assert 3 == 4",
        "              where 3 = area(2, 2)",
        "",
        "  review    test_shapes.py:8  [old_tests_hold]",
        "            test_shapes.py::test_flat was rewritten, and its old form fails",
        "              - assert area(0, 1) == 1",
        "              + assert area(0, 1) == 0",
        "",
        "  note      test_clock.py::test_tick: it varies by chance, and is left out",
        "",
        "  fixed     1 of 1 failing tests now pass",
        "              test_shapes.py::test_oblong",
        "  kept      40 of 41 passing tests still pass",
        "  tests     1 added",
        "  others    1 flaky, 1 cannot run",
        "  checks    2 passed",
        "  skipped   imports_resolve",
        "  ran       pytest -q (in a fresh bubblewrap sandbox)",
        "  output    genesis log 5c1d09aa",
        "  cost      2.5 s, 4 sandbox runs",
    ]


@pytest.mark.parametrize("format", [Format.TEXT, Format.MARKDOWN])
def test_allow_is_suggested_only_where_nothing_rejects(printed, format):
    assert "--allow old_tests_hold" in printed(judged("NEEDS_REVIEW", DOUBT), format)
    assert "--allow" not in printed(judged("REJECTED", BROKEN, DOUBT), format)


@pytest.mark.parametrize(("format", "left"), [(Format.TEXT, 47), (Format.MARKDOWN, 45)])
def test_many_findings_of_one_check_do_not_hide_another(printed, format, left):
    goal = judged("REJECTED", *(BROKEN | {"line": line} for line in range(1, 51)), DOUBT)
    goal.reasons.append("and 30 more findings")
    text = printed(goal, format)
    assert "30 more findings" not in text
    assert "old_tests_hold" in text and "test_shapes.py:50" not in text
    assert re.search(f"{left} more findings: `?genesis show 804e7e014342", text)
    assert "test_shapes.py:50" in printed(goal, whole=True)


def test_long_detail_is_cut_unless_the_whole_is_asked_for(printed):
    goal = judged("REJECTED", BROKEN | {"message": "it fails\n" + "x" * 5000 + "\nline" * 99})
    assert "... and 94 more" in printed(goal) and len(printed(goal)) < 1500
    assert printed(goal, whole=True).count("line\n") == 99


def test_a_repair_prints_its_patch_and_a_submitted_change_does_not(printed):
    assert printed(repaired()).startswith("verified: ") and printed(repaired()).endswith(FIX)
    assert FIX not in printed(judged("VERIFIED"))
    assert FIX in printed(judged("VERIFIED"), whole=True)
    assert FIX in printed(repaired(), Format.MARKDOWN)
    assert FIX not in printed(judged("VERIFIED"), Format.MARKDOWN)


def test_the_forecast_is_only_in_the_whole_result(printed):
    assert "surprise" not in printed(repaired())
    assert "a 50% chance" in printed(repaired(), whole=True)


@pytest.mark.parametrize("format", [Format.TEXT, Format.MARKDOWN])
def test_a_failed_search_shows_its_reason_suspects_and_nearest_miss(printed, format):
    text = printed(failed_search(), format)
    parts = ["failed", "no candidate passed", "shapes.py:2", "test_shapes.py::test_names: 3 != 4", FIX]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


@pytest.mark.parametrize("format", list(Format))
def test_a_goal_stored_without_findings_still_gives_its_reasons(printed, format):
    goal = Goal(id="1", status="STATUS_REJECTED", proposer="submitted", reasons=["it edits conftest.py"])
    assert printed(goal, format).count("it edits conftest.py") == 1


@pytest.mark.parametrize("format", list(Format))
def test_no_control_character_is_printed(printed, format):
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", printed(saying("\x1b[2J\x07\r\x00\x9b"), format))


@pytest.mark.parametrize("text", HOSTILE)
def test_markdown_keeps_users_text_inside_code(printed, text):
    markdown = printed(saying(text), Format.MARKDOWN)
    page, harmless = Rendered(markdown), Rendered(printed(saying("harmless"), Format.MARKDOWN))
    assert (page.tags, page.prose) == (harmless.tags, harmless.prose)
    assert "harmless" not in harmless.prose
    assert not re.search("[\u202e\u2028]|`{80}", markdown)


@pytest.mark.parametrize("letter", ["x", "\N{SNAKE}", "`", "\x00"])
def test_markdown_fits_in_a_comment_and_leaves_no_block_open(printed, letter):
    markdown = printed(saying(letter * 400, times=60), Format.MARKDOWN)
    assert len(markdown.encode()) < 51_000
    assert "more findings" in markdown
    assert "in a fresh sandbox" in Rendered(markdown).prose


def test_sarif_gives_each_finding_a_rule_a_level_and_a_location(sarif):
    run = sarif(judged("REJECTED", BROKEN, DOUBT | {"line": 0}, FLAKY, FLAKY | {"test": ""}))
    results, rules = run["results"], run["tool"]["driver"]["rules"]
    assert run["invocations"] == [{"executionSuccessful": True}]
    assert [result["level"] for result in results] == ["error", "warning", "note", "note"]
    assert [rules[result["ruleIndex"]]["id"] for result in results] == [r["ruleId"] for r in results]
    assert len(rules) == 3
    places = [result["locations"][0]["physicalLocation"] for result in results]
    assert [(place["artifactLocation"]["uri"], place.get("region")) for place in places] == [
        ("test_shapes.py", {"startLine": 4}),
        ("test_shapes.py", None),
        ("test_clock.py", None),
        ("shapes.py", None),
    ]


def test_sarif_escapes_placeholders_links_and_paths(sarif):
    path = "c:d/é #1?%.py"
    finding = BROKEN | {"message": r"{0} [link](1) \[x](2) a\b", "path": path, "test": ""}
    (result,) = sarif(judged("REJECTED", finding))["results"]
    assert result["message"] == {"text": r"{{0}} \[link\](1) \\\[x\](2) a\b"}
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w/%.]+", uri, re.ASCII) and unquote(uri) == path


def test_sarif_leaves_brackets_that_are_no_link(sarif):
    (result,) = sarif(judged("REJECTED", FLAKY | {"message": "fails", "test": "a.py::test[1]"}))["results"]
    assert result["message"] == {"text": "a.py::test[1]: fails"}


def test_sarif_fingerprints_differ_between_findings_and_survive_a_moved_line(sarif):
    def fingerprints(*findings):
        return [result["partialFingerprints"] for result in sarif(judged("REJECTED", *findings))["results"]]

    first, twin = fingerprints(BROKEN, BROKEN)
    assert first != twin
    assert fingerprints(BROKEN | {"line": 90, "message": "assert 5 == 4"}) == [first]


def test_sarif_paths_start_at_the_top_of_the_git_repository(sarif, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    goal = judged("REJECTED", BROKEN)
    goal.repo = str(shapes(tmp_path / "my api"))
    (result,) = sarif(goal)["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "my%20api/test_shapes.py"


def test_sarif_has_empty_results_only_when_there_was_a_verdict(sarif):
    assert sarif(judged("VERIFIED"))["results"] == []
    for goal in (Goal(state="STATE_RUNNING"), Goal(status="STATUS_CANCELLED")):
        run = sarif(goal)
        assert [(result["ruleId"], result["level"]) for result in run["results"]] == [("verdict", "error")]
        assert not run["invocations"][0]["executionSuccessful"]


def test_a_fault_still_gives_one_document_and_its_exit_code(capsys):
    goal = Goal(id="1", status="STATUS_FAILED", fault=EnvironmentFault("x", "no sandbox").to_fault())
    outputs = {}
    for format in Format:
        assert conclude(goal, format) == 3
        outputs[format], errors = capsys.readouterr()
        assert errors == "error: no sandbox\n"
    assert outputs[Format.TEXT] == ""
    assert json.loads(outputs[Format.JSON])["error"]["code"] == "x"
    assert re.match("## Genesis: could not finish.*no sandbox", outputs[Format.MARKDOWN], re.S)
    (invocation,) = json.loads(outputs[Format.SARIF])["runs"][0]["invocations"]
    assert not invocation["executionSuccessful"]
    assert invocation["toolExecutionNotifications"][0]["message"]["text"] == "no sandbox"


def test_a_diffs_size_is_not_fooled_by_lines_that_look_like_headers():
    patch = "--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1 @@\n--- a/note\n-x\n\\ No newline\n+++ b/note\n"
    patch += '--- /dev/null\n+++ "b/a \\042b"\t\n@@ -0,0 +1 @@\n+x\n'
    assert (diff_stat(patch), edited_paths(patch)) == ("2 files, +2 -2", ["q.sql", 'a "b'])
    mode_only = "diff --git a/x b/x\nold mode 100644\nnew mode 100755\n"
    assert diff_stat(f"{mode_only}diff --git a/shapes.py b/shapes.py\n{FIX}") == "2 files, +1 -1"


def test_bad_usage_is_reported_in_the_format_that_was_asked_for(own_genesis):
    ended = own_genesis.run("show", "x", "--journal", "--format", "sarif")
    assert ended.returncode == 2 and "--journal" in ended.stderr
    assert not json.loads(ended.stdout)["runs"][0]["invocations"][0]["executionSuccessful"]
    assert json.loads(own_genesis.run("watch", "--format=json").stdout)["error"]["code"] == "bad_usage"
    assert "--json" in own_genesis.json("watch", "x", "--format", "sarif", code=2)["error"]["message"]


@pytest.mark.long
def test_show_and_watch_print_only_the_document(genesis, tmp_path):
    repo = write(shapes(tmp_path / "repo"), {"bad.diff": FIX.replace("*", "-")})
    goal_id = genesis.json("verify", "--patch", "bad.diff", cwd=repo, code=1)["id"]
    shown = genesis.run("show", goal_id, "--format", "markdown")
    assert shown.returncode == 0 and shown.stdout.startswith("## Genesis: rejected\n")
    watched = genesis.run("watch", goal_id, "--format", "sarif")
    assert watched.returncode == 1
    assert json.loads(watched.stdout)["runs"][0]["results"][0]["level"] == "error"


STRENGTH = "11 of 14 changed lines run · 9 of 11 mutants caught · 240 inputs compared, 31 differ"


def test_the_terminal_shows_how_strong_the_evidence_is(printed):
    lines = printed(probed(DOUBT)).splitlines()
    start = lines.index(f"  evidence  {STRENGTH}")
    assert lines[start + 1 : start + 4] == [
        "  differs   area(1, 0)",
        "              before: gives 1",
        "              after:  gives 0",
    ]
    assert lines[start + 10 : start + 15] == [
        "            ... and 1 more: genesis show 804e7e014342",
        "  untested  shapes.py:2",
        "            shapes.py:5-6",
        "  cut short 12 of 30 mutants",
        "  suggested tests to add on top of the change: genesis show 804e7e014342 --tests | git apply",
    ]
    assert "area(4, 0)" in printed(probed(), whole=True)


def test_markdown_shows_it_too(printed):
    markdown = printed(probed(MUTANT), Format.MARKDOWN)
    parts = [STRENGTH, "area(4, 0)\n  before: gives 4", "\n+ return width**height", "`12 of 30 mutants`"]
    assert all(part in markdown for part in [*parts, "--tests | git apply", "+def test_more():"])


def test_json_and_sarif_have_it_whole(printed, sarif):
    evidence, properties = (
        json.loads(printed(probed(), Format.JSON))["evidence"],
        sarif(probed())["properties"],
    )
    assert evidence["strength"] == properties["strength"]
    assert evidence["strength"]["mutants"] == {"passed": 9, "total": 11}
    assert evidence["differences"] == properties["differences"]
    assert evidence["differences"][3]["before"] == "gives 4"
    assert evidence["suggested_tests"] == properties["suggestedTests"] == NEW_TEST
    assert evidence["cut_short"] == properties["cutShort"] == ["12 of 30 mutants"]


def test_what_was_not_measured_is_not_shown_as_zero(printed):
    goal = judged("VERIFIED")
    assert json.loads(printed(goal, Format.JSON))["evidence"]["strength"] is None
    goal.evidence.strength.lines.total = 1
    assert "  evidence  0 of 1 changed line run\n" in printed(goal)
    assert "| Strength | 0 of 1 changed line run |" in printed(goal, Format.MARKDOWN)
    strength = json.loads(printed(goal, Format.JSON))["evidence"]["strength"]
    assert [name for name, value in strength.items() if value is not None] == ["lines"]


def test_notes_do_not_drown_a_doubt_or_each_other(printed):
    notes = [MUTANT | {"check": check, "message": f"{check} {n}"} for check in "xyz" for n in range(9)]
    assert re.findall(r"\b[xyz] \d", printed(probed(DOUBT, *notes))) == ["x 0", "y 0", "z 0"]
    assert "24 more findings" in printed(probed(DOUBT, *notes))
    assert "21 more findings" in printed(probed(*notes))


def test_suggested_tests_are_printed_for_git_apply(monkeypatch, capsysbinary, tmp_path):
    client = SimpleNamespace(show={"with": probed(), "without": repaired()}.get)
    monkeypatch.setattr(goals, "connect_regardless", lambda: nullcontext(client))
    goals.show("with", tests=True)
    subprocess.run(["git", "apply"], input=capsysbinary.readouterr().out, cwd=tmp_path, check=True)
    assert (tmp_path / "test_more.py").read_bytes() == "def test_more():\r\n    assert 'é'\r\n".encode()
    with pytest.raises(InputError, match="suggests no tests"):
        goals.show("without", tests=True)
    with pytest.raises(InputError, match="nothing else"):
        goals.show("with", tests=True, as_json=True)


def test_a_result_says_who_asked_and_the_owner_only_when_shown_whole(printed):
    goal = Goal(id="804e7e014342", status="STATUS_FAILED", asked_by="ada")
    assert "asked by  ada" in printed(goal)
    assert json.loads(printed(goal, Format.JSON))["asked_by"] == "ada"
    goal.asked_by = "owner"
    assert "asked by" not in printed(goal)
    assert "asked by  owner" in printed(goal, whole=True)
