"""Makes pytest run every test, in a stable order, and report each to the recorder."""

from __future__ import annotations

import gc
import os
import sys
from itertools import takewhile
from typing import Any, Generator

import pytest
from _pytest.assertion import util as assertions
from _pytest.runner import runtestprotocol

from . import parts, tampering
from .orders import ORDERS, relative
from .pytest_shortcuts import PostponedConftests, narrow
from .recording import Recorder, name_tests, requested_files
from .watchdog import drain_flood

Wrapper = Generator[None, Any, None]

STEADY_OPTIONS = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "usepdb": False,
    # The cache provider.
    "lf": False,
    "failedfirst": False,
    "newfirst": False,
    "stepwise": False,
    "stepwise_skip": False,
    # pytest-xdist.
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "looponfail": False,
    # pytest-randomly and pytest-random-order.
    "randomly_reorganize": False,
    "randomly_seed": 0,
    "random_order_enabled": False,
    "random_order_bucket": "none",
}
# pytest takes far longer to describe a failure than to run a test, and one fault can fail thousands.
MOST_DESCRIBED = 10
# Each full collection of garbage visits every test that was collected, even if it was then deselected.
MANY_TESTS = 5000
INTERNALS = ["runner", "reports", "python", "nodes", "outcomes", "main", "skipping", "assertion.rewrite"]


class Plugin:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._tests: dict[str, Any] = {}
        self._names: dict[int, str] = {}
        self._errors: dict[str, BaseException | None] = {}
        self._part: parts.Part | None = None
        self._closing: Any = None
        self._descriptions_left = 0 if ORDERS["brief"] or ORDERS["serve"] else MOST_DESCRIBED
        tampering.watch("builtins", "pytest", "pluggy._hooks", "pluggy._manager", Recorder.__module__)
        tampering.watch(__name__, *(f"_pytest.{name}" for name in INTERNALS))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Wrapper:
        if ORDERS["trace"] or ORDERS["serve"]:
            early_config.known_args_namespace.no_cov = True
        if ORDERS["trace"] and ORDERS["brief"]:
            # Only coverage is wanted from this run, and rewriting assertions is very slow when traced.
            sys.meta_path[:] = [
                finder for finder in sys.meta_path if finder is not early_config.pluginmanager.rewrite_hook
            ]
        if ORDERS["trace"]:
            early_config.pluginmanager.register(TracedPhases(), "genesis-tracing")
        self._recorder.begin()
        if ORDERS.get("move_on"):
            plugins = early_config.pluginmanager
            plugins.register(PostponedConftests(plugins, self._recorder), "genesis-postponing")
        if ORDERS["round"] + 1 < ORDERS["rounds"]:
            # The last round describes the same failures.
            self._descriptions_left = 0
        if "conftest.py" in ORDERS["skip"]:
            # It hung or crashed the last run, and no test can run without it.
            os._exit(1)
        self._recorder.start("conftest.py", loading=True, extra_seconds=5)
        failure = (yield).excinfo
        if failure and ORDERS["serve"]:
            self._recorder.fail(failure[1].__cause__ or failure[1])
        self._recorder.end()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Wrapper:
        options = vars(config.option)
        options.update({name: value for name, value in STEADY_OPTIONS.items() if name in options})
        if ORDERS["files"]:
            options.update(keyword="", deselect=None, ignore=None, ignore_glob=None, pyargs=False)
            config.args = requested_files()
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        if isinstance(collector, pytest.Session):
            if ORDERS["serve"] or (ORDERS["brief"] and ORDERS["only"]):
                narrow(collector.config, _name)
            if ORDERS["files"] and not requested_files():
                collector.collect = list  # type: ignore[method-assign,assignment]
            yield
            return
        name = _name(collector)
        is_file = os.path.isfile(_file(collector)) and not isinstance(collector, pytest.Package)
        if name in ORDERS["skip"] or (is_file and not self._recorder.wants_file(name.partition("::")[0])):
            collector.collect = list
            yield
            return
        self._recorder.start(name, loading=True)
        outcome = yield
        if outcome.excinfo:
            return
        report = outcome.get_result()
        if report.failed:
            error = report.call.excinfo.value
            # pytest wraps import errors in its own, with a long text.
            wrapped = isinstance(error, pytest.Collector.CollectError)
            self._recorder.fail(error.__cause__ or error if wrapped else error)
        elif report.skipped:
            self._recorder.skip(_skip_reason(report))
        self._recorder.end()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Wrapper:
        if len(items) > MANY_TESTS:
            gc.collect()
            gc.freeze()
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Wrapper:
        self._tests = name_tests((_name(item), item) for item in session.items)
        self._names = {id(item): name for name, item in self._tests.items()}
        part = self._part = parts.Part(self._tests, _is_excused) if ORDERS["lists"] else None
        tests = part.tests if part else self._tests
        session.items[:] = [item for name, item in tests.items() if self._recorder.wants(name)]
        if part:
            session.config.pluginmanager.register(SharedFixtures(part), "genesis-fixtures")
            if part.following:
                session.items.append(self._close_with(part.following))
        if ORDERS["serve"]:
            from .forking import serve_after_collection

            if "changes" not in ORDERS:
                # The canary runs first here, so that no trial pays for pytest's lazy imports.
                _canary_fails(session)
            serve_after_collection(self._tests, self._run_in_trial, _rerun)
        self._recorder.anomalies.update(tampering.replacements())
        yield
        if session.items and not session.config.option.collectonly and not _canary_fails(session):
            self._recorder.anomalies.add(tampering.CANARY_PASSED)
        self._recorder.anomalies.update(_repository_hooks(session.config))
        if self._descriptions_left < 0:
            # For each failure, pytest's summary searches every setup and teardown that passed.
            terminal = session.config.pluginmanager.get_plugin("terminalreporter")
            getattr(terminal, "stats", {}).pop("", None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        self._errors = {}
        if self._descriptions_left <= 0 and isinstance(item, pytest.Function):
            _skip_formatting(item)
        if item is self._closing:
            yield
            return
        name = self._names.get(id(item)) or _name(item)
        if self._part:
            self._part.begin(name)
        self._recorder.start(name)
        if not (yield).excinfo:
            self._went_well = self._recorder.end()
            self._descriptions_left -= not self._went_well
            if self._part:
                self._part.end(name)
                items = item.session.items
                if parts.stop_is_asked() and item in items[:-1]:
                    after = items.index(item) + 1
                    items[after:] = [self._close_with(items[after])]

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        if ORDERS["brief"]:
            assertions._reprcompare = None
        yield
        flood = drain_flood()
        if flood:
            self._recorder.fail(str(flood))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Wrapper:
        yield
        # By phase, because pytest-rerunfailures logs no report until all three phases have run.
        self._errors[call.when] = call.excinfo.value if call.excinfo else None

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        if report.failed:
            error: BaseException | str | None = self._errors.get(report.when)
            if type(error).__module__.endswith("doctest"):
                error = _from_the_failed_example(report.longreprtext)
            # A subtest's heading is the test's name, and then its own.
            subtest = report.head_line[len(report.location[2]) :].strip() if is_subtest else ""
            self._recorder.fail(error or report.longreprtext, subtest)
        elif report.skipped and not is_subtest:
            if hasattr(report, "wasxfail"):
                self._recorder.fail_as_expected(_without_prefix(report.wasxfail, "reason: "))
            else:
                self._recorder.skip(_skip_reason(report))

    def _close_with(self, item: Any) -> Any:
        """The fixtures that it shares with the last test have been kept. It only tears them down."""
        item.add_marker(pytest.mark.skip(reason="it runs in another part"), append=False)
        self._closing = item
        return item

    def _run_in_trial(self, item: Any, following: Any) -> bool:
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        return self._went_well


class SharedFixtures:
    """Says which fixtures' values one test can leave to the next, and which folders it cannot."""

    def __init__(self, part: parts.Part) -> None:
        self._leftovers = part.leftovers

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            return
        if request.scope != "function":
            self._leftovers.fixtures[_fixture_name(fixturedef)] = {"value": outcome.get_result()}
        elif fixturedef.argname == "tmp_path":
            self._leftovers.private_folders.add(str(outcome.get_result()))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self._leftovers.fixtures.pop(_fixture_name(fixturedef), None)


class TracedPhases:
    """Traces a test and its fixtures only. pytest's bookkeeping around them makes many more calls."""

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_protocol(self) -> Wrapper:
        sys.settrace(None)
        yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        from .tracing import TRACER

        # A test may ask for a fixture while it runs.
        outer = sys.gettrace()
        TRACER.resume()
        yield
        sys.settrace(outer)

    pytest_fixture_setup = pytest_runtest_teardown = pytest_runtest_call


def _fixture_name(fixturedef: Any) -> str:
    return f"the fixture {fixturedef.argname} of {getattr(fixturedef, 'baseid', '') or 'the session'}"


def _is_excused(item: Any) -> bool:
    for mark in item.iter_markers():
        conditions = mark.args or [mark.kwargs.get("condition", True)]
        if mark.name == "skip" or (mark.name in ("skipif", "xfail") and any(c is True for c in conditions)):
            return True
    return parts.is_excused_by_unittest(getattr(item, "cls", None), item.name)


def _rerun(item: Any) -> bool:
    _skip_formatting(item)
    # Only the test's own fixtures are torn down.
    reports = runtestprotocol(item, log=False, nextitem=item.parent)
    item._report_sections.clear()
    return all(report.passed for report in reports)


def _file(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def _name(node: Any) -> str:
    """Like the node's id, but from the repository's root, wherever pytest's own root is."""
    path, separator, rest = node.nodeid.partition("::")
    return f"{relative(_file(node)) or path or '.'}{separator}{rest}"


def _from_the_failed_example(text: str) -> str:
    """Pytest begins with up to ten numbered lines of the document, which end with that example."""
    lines = text.splitlines()
    numbered = [line.partition(" ")[2].strip() for line in takewhile(lambda line: line[:3].isdigit(), lines)]
    examples = [line for line in numbered if line.startswith(">>>")]
    return "\n".join(examples[-1:] + lines[len(numbered) :]) if examples else text


def _skip_reason(report: Any) -> str:
    reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr or ""
    return _without_prefix(str(reason), "Skipped: ")


def _without_prefix(text: str, prefix: str) -> str:
    return text[len(prefix) :] if text.startswith(prefix) else text


def _skip_formatting(item: Any) -> None:
    item.repr_failure = item._repr_failure_py = lambda error, *_, **__: error.typename


def _canary_fails(session: Any) -> bool:
    def test_totals_agree() -> None:
        raise AssertionError

    try:
        item = pytest.Function.from_parent(session, name="test_totals_agree", callobj=test_totals_agree)
        item.fixturenames.clear()
        _skip_formatting(item)
        return any(report.failed for report in runtestprotocol(item, log=False))
    except Exception:
        # A project's own hooks may not cope with a test that has no module.
        return True


def _repository_hooks(config: Any) -> Generator[str, None, None]:
    for name, caller in vars(config.hook).items():
        # Some plugins, such as pytest-benchmark, put a plain function in a hook's place.
        for implementation in getattr(caller, "get_hookimpls", list)():
            path = tampering.written_in(implementation.function)
            if path:
                yield f"{path} implements the pytest hook {name}"
