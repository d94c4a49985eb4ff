"""Edit search with real recordings and trials. One project holds every fault, to spare starts of pytest."""

from contextlib import closing
from threading import Event

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.candidates import spliced
from genesis_cluster.core.proposers.search.proposer import EditSearch
from genesis_cluster.core.sandbox.trial_runner import TrialRunner
from genesis_cluster.internal.testing_pb2 import Acceptance

# A line with + is only in the mended code, and one with - only in the faulty. Then come the tests.
FAULTS = {
    "guard": (
        """
 def take(stock, count):
+    if count < 0:
+        raise ValueError("negative count")
     return stock - count
""",
        "assert take(5, 2) == 3 and take(5, 0) == 5 and take(1, 4) == -3",
        "with raises(ValueError, match='negative count'): take(5, -1)",
    ),
    "clause": (
        """
 def ships(order):
     note = order.gift
-    if order.paid:
+    if order.paid and not order.held:
         return "now"
     return "later" if order.held else "unpaid"
""",
        "assert ships(Thing(paid=True, held=False, gift=True)) == 'now'",
        "assert ships(Thing(paid=True, held=False, gift=False)) == 'now'",
        "assert ships(Thing(paid=False, held=False, gift=True)) == 'unpaid'",
        "assert ships(Thing(paid=True, held=True, gift=True)) == 'later'",
    ),
    "member": (
        """
 def is_image(name):
-    return name.split(".")[-1] in ("png", "gif")
+    return name.split(".")[-1] in ("png", "gif", "webp")
""",
        "assert is_image('a.png') and not is_image('a.txt')",
        "assert is_image('holiday.webp')",
    ),
    "row": (
        """
 KINDS = {
     "add": "verb",
     "red": "adjective",
     "run": "verb",
+    "walk": "verb",
 }
 def count(sentence, kind, words=KINDS):
     return len([word for word in sentence.split() if word]) and words.get(sentence.split()[0]) == kind
""",
        "assert count('run home', 'verb') and not count('dogs run', 'verb')",
        "assert count('walk home', 'verb')",
    ),
    "parameter": (
        """
 def head(names, gap=", "):
-    return ", ".join(names[:2])
+    return gap.join(names[:2])
 def tail(names, gap=", "):
-    return ", ".join(names[2:])
+    return gap.join(names[2:])
""",
        "assert head('abc') == 'a, b'",
        "assert (head('abcd', gap='/'), tail('abcd', gap='/')) == ('a/b', 'c/d')",
    ),
    "handler": (
        """
 def port(text):
     try:
         return int(text)
-    except ValueError:
+    except (ValueError, TypeError):
         return 80
""",
        "assert port('1') == 1 and port('x') == 80",
        "assert port(None) == 80 and port([1]) == 80",
    ),
    "exception": (
        """
 def find(name):
     if name != "a":
-        raise RuntimeError(name)
+        raise FileNotFoundError(name)
""",
        "with raises(FileNotFoundError): find('b')",
    ),
    "clamp": (
        """
 def padding(text, width):
-    return [0] * 2, width - len(text)
+    return [0] * 2, max(0, width - len(text))
""",
        "assert padding('ab', 5)[1] == 3 and padding('', 1)[1] == 1",
        "assert padding('abcd', 2)[1] == 0 and padding('abc', 2)[1] == 0",
    ),
    "keyword": (
        """
 def line(words, gap=" "):
     return gap.join(words)
-def title(words):
-    return line(words).upper()
+def title(words, gap=" "):
+    return line(words, gap=gap).upper()
""",
        "assert title('ab') == 'A B'",
        "assert title('ab', gap='-') == 'A-B'",
    ),
    "wording": (
        """
 def complaint(name):
-    return f"No such option: {name}"
+    return f"No such option '{name}'."
""",
        """assert complaint('-x') == "No such option '-x'." """,
    ),
    "property": (
        """
 class Tank:
     def __init__(self, level):
         self._level = level
+
+    @property
+    def level(self):
+        return self._level
""",
        "assert Tank(3).level == 3",
    ),
}


def version(code, sign):
    return "".join(f"{line[1:]}\n" for line in code.splitlines() if line[:1] in (" ", sign))


def file_for(name, checks):
    imports = (
        f"from types import SimpleNamespace as Thing\nfrom pytest import raises\nfrom m_{name} import *\n"
    )
    return imports + "".join(f"def test_{number}():\n    {check}\n" for number, check in enumerate(checks))


def first_fix(runner, problem, budget=48):
    search = EditSearch(problem, record=runner.record)
    for _ in range(budget):
        if not (proposed := search.propose(1, Event())):
            break
        (candidate,) = proposed
        (trial,) = runner.try_candidates([candidate])
        if set(trial.fixed) == set(problem.acceptance.targets) and not trial.regressed:
            return spliced(problem.files[candidate.edits[0].path], candidate.edits).decode()
        search.observe(candidate, trial)
    return None


def test_the_failure_and_the_values_lead_to_the_natural_fix(make_suite, baseline_of, caplog):
    files = {f"m_{name}.py": version(code, "-") for name, (code, *_) in FAULTS.items()}
    tests = {f"test_{name}.py": file_for(name, checks) for name, (_, *checks) in FAULTS.items()}
    suite = make_suite(files | tests)
    baseline = baseline_of(suite.run())
    survey, found = suite.survey(baseline), {}

    def acceptance(names):
        paths = tuple(f"test_{name}.py" for name in names)
        targets = [test for test in baseline.acceptance.targets if test.startswith(paths)]
        return Acceptance(targets=targets, protected=baseline.acceptance.protected, frozen_paths=tests)

    # A trial of an edit outside any function cannot tell which targets to run first.
    outside = ["row", "keyword", "property"]
    for names in ([name for name in FAULTS if name not in outside], *([name] for name in outside)):
        with closing(TrialRunner(suite, acceptance(names), survey)) as runner:
            for name in names:
                found[name] = first_fix(runner, Problem("", suite.tree.files, acceptance([name]), survey, 0))

    assert not caplog.text
    assert found == {name: version(code, "+") for name, (code, *_) in FAULTS.items()}
