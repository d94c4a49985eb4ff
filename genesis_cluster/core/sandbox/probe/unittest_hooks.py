"""Makes unittest's loader and text runner run every test and report each to the recorder."""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager
from copy import copy
from typing import Any, Iterator

from . import parts, tampering
from .orders import ORDERS, UNCLAIMED, relative
from .recording import Recorder, name_tests, requested_files

_recorder: Recorder | None = None
# Set while a file loads or the tests run, when any further use of unittest is the tests' own.
_busy = False
_requested: list[Any] | None = None


def install(unittest: Any) -> None:
    # Under pytest the run is claimed, and unittest needs only to be watched.
    if UNCLAIMED in os.environ:
        _wrap(unittest.TestProgram, "__init__", _run_program)
        _wrap(unittest.TextTestRunner, "run", _run_tests)
        _wrap(unittest.TestLoader, "_get_module_from_name", _load)
        _wrap(unittest.TestLoader, "loadTestsFromName", _load)
    tampering.watch("builtins", *(f"unittest.{name}" for name in ("case", "result", "suite", "runner")))
    tampering.watch(Recorder.__module__)


def is_ours() -> bool:
    """Whether the outermost runner is calling, rather than one of its tests."""
    return not _busy and bool(_recorder or UNCLAIMED in os.environ)


def requested_tests() -> list[Any]:
    """Those of the files that the host named. They are loaded once, and then run in this list's order."""
    global _requested
    if _requested is None:
        _requested = list(_flatten(_load_requested_files()))
    return _requested


def _wrap(cls: type, name: str, wrapper: Any) -> None:
    original = getattr(cls, name)

    def method(*arguments: Any, **keywords: Any) -> Any:
        if not is_ours():
            return original(*arguments, **keywords)
        return wrapper(original, *arguments, **keywords)

    setattr(cls, name, method)


@contextmanager
def session(launcher: str = "") -> Iterator[Recorder]:
    """`launcher` is the project's script that starts the runner, and so has run already."""
    global _recorder, _requested
    if _recorder:
        yield _recorder
        return
    _recorder = Recorder.claim("UNITTEST")
    assert _recorder
    try:
        _recorder.begin(relative(launcher or "<"))
        yield _recorder
    finally:
        _recorder.finish()
        _recorder = _requested = None


@contextmanager
def _occupied() -> Iterator[None]:
    global _busy
    before, _busy = _busy, True
    try:
        yield
    finally:
        _busy = before


def _run_program(original: Any, *arguments: Any, **keywords: Any) -> None:
    with session():
        original(*arguments, **keywords)


def _load(original: Any, loader: Any, name: str, *module: Any, **keywords: Any) -> Any:
    path = _find_file(name)
    if not _recorder or not path or any(module):
        return original(loader, name, *module, **keywords)
    by_name = original.__name__ == "loadTestsFromName"
    if not _recorder.wants_file(path) and (path in ORDERS["skip"] or not path.endswith("__init__.py")):
        # Discovery checks that a module came from the file that it found.
        return loader.suiteClass() if by_name else type(sys)(name)
    _recorder.start(path, loading=True)
    try:
        with _occupied():
            loaded = original(loader, name, *module, **keywords)
        for test in _flatten(loaded) if by_name else ():
            if _is_placeholder(test):
                _recorder.fail(test._exception)
        return loaded
    except BaseException as error:
        if isinstance(error, sys.modules["unittest"].SkipTest):
            _recorder.skip(str(error))
        else:
            _recorder.fail(error)
        if by_name:
            return sys.modules["unittest.loader"]._make_failed_import_test(name, loader.suiteClass)[0]
        raise
    finally:
        _recorder.end()


def _run_tests(original: Any, runner: Any, suite: Any) -> Any:
    import unittest

    with session() as recorder:
        found = requested_tests() if ORDERS["files"] else list(_flatten(suite))
        tests = name_tests((_name(test), test) for test in found if not _is_placeholder(test))

        def run_all(result: Any) -> None:
            result.failfast = False
            # Files that failed to load are reported already, but the runner should fail and say why.
            unittest.TestSuite(filter(_is_placeholder, found)).run(result)
            one = _OneAtATime(recorder, result, tests)
            if ORDERS["serve"]:
                from .forking import serve_after_collection

                serve_after_collection(tests, one.run, _rerun)
            recorder.anomalies.update(tampering.replacements())
            if ORDERS["lists"]:
                _run_part(parts.Part(tests, _is_excused), one, recorder)
            else:
                wanted = [test for name, test in tests.items() if recorder.wants(name)]
                for test, following in zip(wanted, [*wanted[1:], None]):
                    one.run(test, following)
            if not _canary_fails():
                recorder.anomalies.add(tampering.CANARY_PASSED)

        with _occupied():
            return original(runner, _Runnable(run_all, len(found)))


def _run_part(part: parts.Part, one: _OneAtATime, recorder: Recorder) -> None:
    wanted = {name: test for name, test in part.tests.items() if recorder.wants(name)}
    for (name, test), following in zip(wanted.items(), [*list(wanted.values())[1:], part.following]):
        part.begin(name)
        one.run(test, following)
        part.end(name)
        if parts.stop_is_asked():
            break
    if wanted:
        one.tear_down(test, None)


class _Runnable:
    """As much of a suite as a runner needs."""

    def __init__(self, run: Any, count: int) -> None:
        self.run = run
        self.countTestCases = lambda: count

    def __call__(self, result: Any) -> None:
        self.run(result)


class _OneAtATime:
    """Runs each test as one step, together with the class and module fixtures that fall due around it."""

    def __init__(self, recorder: Recorder, result: Any, tests: dict[str, Any]) -> None:
        self._recorder = recorder
        self._result = result
        self._names = {id(test): name for name, test in tests.items()}
        # None stands for a skip. It is kept for the later tests that the same fixture holds back.
        self._fixture_error: BaseException | None = None
        self._skip_reason = ""
        for name in ("addError", "addFailure", "addSubTest", "addSkip", "addExpectedFailure"):
            self._listen(name)
        self._listen("addUnexpectedSuccess")
        self._listen("startTest")
        # Otherwise each one-test suite would tear all fixtures down.
        result._testRunEntered = True

    def run(self, test: Any, following: Any) -> bool:
        suite = sys.modules["unittest"].TestSuite([test])
        self._test, self._started = test, False
        self._recorder.start(self._names[id(test)])
        suite.run(self._result)
        if not self._started and self._fixture_error:
            self._recorder.fail(self._fixture_error)
        elif not self._started:
            self._recorder.skip(self._skip_reason)
        self.tear_down(test, following)
        return self._recorder.end()

    def tear_down(self, test: Any, following: Any) -> None:
        """The fixtures that the two do not share."""
        if type(following) is not type(test):
            suite, module = sys.modules["unittest"].TestSuite(), type(test).__module__
            suite._tearDownPreviousClass(None, self._result)
            self._result._previousTestClass = type("TornDown", (), {"__module__": module})
            if type(following).__module__ != module:
                suite._handleModuleTearDown(self._result)
                self._result._previousTestClass = None

    def _listen(self, name: str) -> None:
        original = getattr(self._result, name)

        def listener(test: Any, *details: Any) -> None:
            self._hear(name, details[0] if name == "addSubTest" else test, details[-1] if details else None)
            if not ORDERS["serve"]:
                original(test, *details)

        setattr(self._result, name, listener)

    def _hear(self, name: str, test: Any, detail: Any) -> None:
        if name == "startTest":
            self._started = True
        elif name == "addUnexpectedSuccess":
            self._recorder.fail("passed, but is marked as an expected failure")
        elif name == "addExpectedFailure":
            self._recorder.fail_as_expected()
        elif name == "addSkip":
            self._fixture_error, self._skip_reason = None, str(detail)
            if test is self._test:
                self._recorder.skip(self._skip_reason)
        elif detail:
            self._fixture_error = detail[1]
            self._recorder.fail(detail[1], _subtest_name(test) if name == "addSubTest" else "")


def _subtest_name(subtest: Any) -> str:
    try:
        return str(subtest.id()[len(subtest.test_case.id()) :].strip())
    except Exception:
        # It holds the repr of the test's own values.
        return ""


def _rerun(test: Any) -> bool:
    unittest = sys.modules["unittest"]
    return bool(unittest.TestSuite([copy(test)]).run(unittest.TestResult()).wasSuccessful())


def _flatten(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "__iter__"):
        for member in suite:
            yield from _flatten(member)
    else:
        yield suite


def _is_excused(test: Any) -> bool:
    return parts.is_excused_by_unittest(type(test), getattr(test, "_testMethodName", ""))


def _is_placeholder(test: Any) -> bool:
    return type(test).__module__ == "unittest.loader"


def _name(test: Any) -> str:
    cls = type(test)
    if hasattr(test, "_dt_test"):
        return f"{relative(test._dt_test.filename or '<')}::{test.id()}"
    path = relative(getattr(sys.modules.get(cls.__module__), "__file__", None) or "<")
    method = getattr(test, "_testMethodName", "runTest")
    return f"{path}::{cls.__qualname__}::{method}" if path else str(test.id())


def _find_file(dotted: str) -> str:
    parts = dotted.split(".")
    for length in range(len(parts), 0, -1):
        for folder in sys.path:
            stem = os.path.abspath(os.path.join(folder, *parts[:length]))
            for file in (f"{stem}.py", f"{stem}/__init__.py"):
                if os.path.isfile(file):
                    return relative(file)
    return ""


def _load_requested_files() -> Iterator[Any]:
    for file in requested_files():
        folder, name = os.path.split(file[: -len(".py")])
        while os.path.isfile(f"{folder}/__init__.py"):
            folder, package = os.path.split(folder)
            name = f"{package}.{name}"
        sys.path.insert(0, folder)
        # A visible test module of the same name may have been imported from another folder.
        if getattr(sys.modules.get(name), "__file__", file) != file:
            del sys.modules[name]
        yield sys.modules["unittest"].TestLoader().loadTestsFromName(name)


def _canary_fails() -> bool:
    import unittest

    class Totals(unittest.TestCase):
        def test_totals_agree(self) -> None:
            self.assertEqual(1, 2)

    result = unittest.TestResult()
    unittest.TestSuite([Totals("test_totals_agree")]).run(result)
    return bool(result.failures)
