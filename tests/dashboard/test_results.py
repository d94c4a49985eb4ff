"""A goal's verdict on the page, and starting a `verify` from it."""

import re

import pytest
from playwright.sync_api import expect

from genesis_cluster.frontends.dashboard.api.goals import result_of
from genesis_cluster.v1.goal_pb2 import PeerWork
from tests.dashboard.test_page import MARKUP, TEST, press
from tests.frontends.test_learning import git
from tests.instance import PYTEST, write
from tests.results import BROKEN, DOUBT, FLAKY, MUTANT, failed_search, judged, probed

# Not the usual project: the shared instance learns from what is applied, and other tests expect a search.
BUGGY = "def is_adult(age):\n    return age > 18\n"
FIXED = BUGGY.replace(">", ">=")
FIX = "--- a/ages.py\n+++ b/ages.py\n@@ -2 +2 @@\n-    return age > 18\n+    return age >= 18\n"
OLD_TEST = "import ages\n\ndef test_child():\n    assert not ages.is_adult(3)\n"


@pytest.fixture
def opened(page, url):
    """Shows a goal that is made up, so that one page can have every kind of finding."""

    def show(goal):
        unworked = {"patch_state": None, "steps": [], "events": [], "journal": [], "earlier_lines": 0}
        page.route("**/goals/one?*", lambda route: route.fulfill(json=result_of(goal) | unworked))
        page.goto(f"{url}#/goals?id={goal.id}")

    return show


@pytest.fixture
def repo(tmp_path):
    write(tmp_path, {"ages.py": BUGGY, "test_children.py": OLD_TEST})
    git(tmp_path, "init", "--initial-branch", "main")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "start")
    return tmp_path


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def fill_in(page, url, kind, fields):
    page.goto(url)
    page.get_by_role("button", name="New goal").click()
    press(page, kind)
    page.get_by_text("More options").click()
    for name, value in {"test": PYTEST, **fields}.items():
        page.get_by_role("dialog").locator(f"[name={name}]").fill(str(value))
    press(page, "Start")


def test_a_change_shows_its_verdict_findings_and_evidence(page, opened):
    hostile = BROKEN | {"message": f"{MARKUP}\n{MARKUP}", "path": MARKUP, "test": ""}
    opened(judged("REJECTED", *[BROKEN] * 4, hostile, BROKEN | {"line": 77}, DOUBT, FLAKY))
    expect(page.locator(".summary")).to_contain_text(re.compile("^Rejectedthe working tree against main"))
    expect(page.locator(".reason, .stages")).to_have_count(0)

    findings = region(page, "Findings")
    expect(findings.locator("li").first).to_contain_text(re.compile("test_shapes.py:4.*3 == 4.*where 3 ="))
    doubt = findings.locator("li", has_text="old_tests_hold")
    expect(doubt.locator(".removed")).to_have_text("- assert area(0, 1) == 1")
    expect(findings.get_by_text("test_clock.py::test_tick: it varies")).to_be_visible()
    expect(findings.get_by_text("test_shapes.py:77")).to_be_hidden()
    findings.get_by_text("and 1 more").click()
    expect(findings.get_by_text("test_shapes.py:77")).to_be_visible()
    expect(findings.get_by_text(MARKUP)).to_have_count(3)

    evidence = region(page, "Evidence")
    expect(evidence).to_contain_text(re.compile("Broken.*Added.*Cannot runtest_web.py::test_fetch"))
    expect(evidence.get_by_text("imports resolve")).to_be_visible()
    expect(evidence.get_by_text("safety scan")).to_be_hidden()
    log = evidence.get_by_role("link", name="Whole output")
    expect(log).to_have_attribute("href", "#/memory/logs?id=5c1d09aa")

    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.long
def test_a_peers_verdict_is_shown_as_its_word(page, opened):
    goal = judged("VERIFIED")
    goal.peer.MergeFrom(PeerWork(id="f14d", name="desk", verdict={"signature": "ab" * 64}, withheld=[MARKUP]))
    opened(goal)
    expect(page.locator(".verdict")).to_have_text("Verified, says peer desk")
    expect(page.locator(".summary")).to_contain_text("the word of peer desk (f14d), which signed them")
    expect(page.locator(".summary dd")).to_have_text([f"{'ab' * 8}…", MARKUP])
    expect(region(page, "Evidence")).to_contain_text("As reported by peer desk")


def test_the_diff_shows_the_strength_unrun_lines_and_findings_at_their_lines(page, opened):
    doubt = DOUBT | {"path": "shapes.py", "line": 1, "test": "", "message": f"{MARKUP}\n- old\n+ new"}
    goal = probed(doubt, MUTANT, DOUBT)
    goal.evidence.differences[0].input = MARKUP
    goal.evidence.strength.ClearField("mutants")
    opened(goal)
    change = region(page, "Change")
    expect(change.locator(".figures dd")).to_have_text(["11 / 14", "240", "31"])
    expect(change.locator(".marked")).to_have_text(re.compile(r"width \* heightnot run"))
    expect(change.locator(".line:has-text('def area') + .remark")).to_contain_text(f"{MARKUP}- old+ new")
    expect(change.locator(".remark")).to_have_count(2)
    expect(change.get_by_text("+ return width**height")).to_be_hidden()
    change.locator(".marked + .remark summary").click()
    expect(change.get_by_text("+ return width**height")).to_be_visible()

    evidence = region(page, "Evidence")
    expect(evidence.locator(".differences li").first).to_have_text(f"{MARKUP}Beforegives 1Aftergives 0")
    expect(evidence).to_contain_text(re.compile("--tests . git apply.*Cut short12 of 30 mutants", re.DOTALL))
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_failed_search_shows_its_suspects_and_nearest_miss(page, opened):
    opened(failed_search())
    expect(page.locator(".reason")).to_contain_text("no candidate passed")
    expect(region(page, "Suspect lines").locator("li")).to_have_text(["shapes.py:2", "shapes.py:1"])
    expect(region(page, "Nearest miss")).to_contain_text(re.compile("test_names3 != 4.*width \\* height"))
    expect(region(page, "Findings")).to_have_count(0)


@pytest.mark.long
def test_a_patch_that_was_handed_in_can_be_undone_only_where_the_page_applied_it(page, url, client, tmp_path):
    source = write(tmp_path, {"ages.py": BUGGY, "test_ages.py": TEST}) / "ages.py"
    goal = client.wait(client.verify(FIX, repo=tmp_path, test=PYTEST).id)
    page.goto(f"{url}#/goals?id={goal.id}")
    press(page, "Apply patch")
    expect(page.locator(".summary")).to_contain_text("Applied")
    press(page, "Undo")
    expect(page.get_by_role("button", name="Apply patch")).to_be_visible()
    assert source.read_text() == BUGGY
    source.write_text(FIXED)
    expect(page.locator(".summary .button")).to_have_count(0)


@pytest.mark.long
def test_a_working_tree_is_verified_from_the_form_and_cannot_be_undone(page, url, repo):
    write(repo, {"ages.py": FIXED, "test_ages.py": TEST})
    fill_in(page, url, "Verify a change", {"repo": repo})
    expect(page.locator(".summary")).to_contain_text(re.compile(f"^Verified.*working tree.*{repo.name}"))
    expect(region(page, "Evidence")).to_contain_text("Addedtest_ages.py::test_eighteen")
    expect(page.locator(".summary .button")).to_have_count(0)
    page.get_by_role("link", name="Whole output").click()
    expect(page.locator(".log")).to_contain_text("passed")


@pytest.mark.long
def test_a_branch_is_verified_with_a_check_allowed(page, url, repo):
    git(repo, "switch", "-c", "tidy")
    write(repo, {"ages.py": BUGGY.replace("age > 18", "18 < age")})
    git(repo, "commit", "-am", "tidy")
    git(repo, "switch", "main")
    fields = {"repo": repo, "base": "nowhere", "head": "tidy", "allow": "a_test_failed_before, safety_scan"}
    fill_in(page, url, "Verify a change", fields)
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Base: 'nowhere' names no commit")
    page.locator("[name=base]").fill("main")
    press(page, "Start")
    expect(page.locator(".summary")).to_contain_text(re.compile(f"^Verified.*tidy.*{repo.name}"))
    expect(region(page, "Findings")).to_contain_text("Note")


def test_a_forms_errors_name_its_fields_and_no_option(page, url, repo, tmp_path_factory):
    page.goto(url)
    page.get_by_role("button", name="New goal").click()
    press(page, "Verify a change")
    form, empty = page.get_by_role("dialog"), tmp_path_factory.mktemp("empty")
    for typed, at_fault, words in (
        ({"repo": repo / "absent"}, "repo", "Repository: .*folder in the field “Repository”"),
        ({"repo": empty}, "repo", r"Repository: .*Name a repository in the field “Repository”\.$"),
        ({"repo": repo}, "base", "Base: there is no change.*HEAD~1 in the field “Base”"),
        ({"repo": repo, "base": "main", "head": "a..b"}, "head", "Head: .*the other in the field “Head”"),
    ):
        for name, value in typed.items():
            form.locator(f"[name={name}]").fill(str(value))
        press(page, "Start")
        expect(form.get_by_role("alert")).to_contain_text(re.compile(words, re.DOTALL))
        expect(form.get_by_role("alert")).not_to_contain_text("--")
        expect(form.locator("[aria-invalid]:focus")).to_have_attribute("name", at_fault)


def test_a_goals_reasons_name_fields_too_but_commands_stay_whole(page, opened):
    goal = failed_search()
    goal.reasons[:] = ["node --test failed\nName another with --test, as in `genesis solve with --test X`."]
    opened(goal)
    expect(page.locator(".reason")).to_have_text(
        "node --test failed Name another in the field “Test command”, as in genesis solve with --test X."
    )


@pytest.mark.long
def test_a_repair_takes_targets(page, url, tmp_path):
    hopeless = "def test_hopeless():\n    assert False\n"
    write(tmp_path, {"ages.py": BUGGY, "test_ages.py": TEST, "test_other.py": hopeless})
    fill_in(page, url, "Find a patch", {"repo": tmp_path, "targets": " test_ages.py::test_eighteen \n\n"})
    expect(page.locator(".summary")).to_contain_text(re.compile(f"^Verified.*{tmp_path.name}"))
    expect(region(page, "Evidence")).to_contain_text("Still failingtest_other.py::test_hopeless")
