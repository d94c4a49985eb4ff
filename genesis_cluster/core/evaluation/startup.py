"""Whether an unpatched run can serve as a baseline, and if not, what the user can do about it."""

import difflib
import re
import sys
from collections.abc import Collection, Mapping

from genesis_cluster.core.evaluation.findings import listed
from genesis_cluster.core.evaluation.frozen import RUNNER_FILE
from genesis_cluster.core.evaluation.results import WHOLE_SUITE
from genesis_cluster.core.languages.registry import LANGUAGES
from genesis_cluster.core.sandbox.boxes import PYTHON_RUNNER
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.internal.testing_pb2 import Outcome, Runner, TestReport
from genesis_cluster.v1.workspace_pb2 import Environment

SHELL_CANNOT_RUN = (126, 127)
PYTEST_CANNOT_RUN = (3, 4)
NO_TESTS = 5
MISSING_MODULE = re.compile(r"No module named '([\w.]+)'")
MISSING_RUNNER = re.compile(
    r"^(?!ModuleNotFound|Import)(\S+): No module named '?([\w.]+)|^(\S+): can't open file", re.MULTILINE
)
NO_PLUGIN = re.compile(r"unrecognized arguments: |Missing required plugins: |Unknown config option: ")
CONFTEST_FAILED = "while loading conftest"
NO_DJANGO = "No module named 'django'"
PROGRAMS_ARE_NOT_SENT = (
    "Programs are not sent with a goal. Install it under /usr on the machine that runs the tests, "
    "with a link in /usr/local/bin, or name another with --test."
)
MAKE_A_VIRTUALENV = (
    "The project has no virtualenv, so Genesis used its own Python and pytest. "
    "Install the tests' dependencies in .venv, or name your test command with --test."
)
FAULT_IN_THE_CODE = re.compile(
    r"(Syntax|Indentation|Tab|Name|Import|ModuleNotFound|Attribute|Type|Field|SystemCheck|NodeNotFound)Error"
)
# What starts each, how it complains, and the remedy.
LAUNCHERS = (
    (
        r"\buvx?\b",
        r"(?m)^(error: Failed to (spawn|parse|inspect)|error: No (interpreter|environment))"
        r"|No solution found when resolving|network was disabled",
        "Run `uv sync` with the groups that the tests need, and drop --with: the sandbox has no network.",
    ),
    (
        r"\bpoetry\b",
        r"(?m)^(Command not found: |Poetry could not find|The Poetry configuration is|Invalid TOML file)",
        "Run `poetry install` with the groups that the tests need, since the sandbox has no network.",
    ),
    (
        r"\b(conda|mamba|micromamba) run\b",
        r"EnvironmentLocationNotFound|DirectoryNotACondaEnvironment|critical libmamba|: (command )?not found",
        "Install the runner in that environment, and add one that --prefix names to the `mounts` setting.",
    ),
    (
        r"\btox\b",
        r"error: tox (has not made|cannot run)|ROOT: (will run in automatically provisioned|HandledError)"
        r"|(Read-only file system|Permission denied): .*\.tox/",
        "Make the environment with `tox -e NAME --notest`, or leave --test out to use only its Python.",
    ),
)
LINTER = re.compile(
    r"(?<![\w.-])(eslint|prettier|(semi)?standard|xo|jshint|tslint|oxlint|biome|stylelint"
    r"|ruff|flake8|pyflakes|pylint|pycodestyle|black|isort|mypy|golangci-lint|staticcheck|clippy)(?![\w./-])"
)
COMPILER_ERROR = re.compile(r"\berror TS\d+")
PACKAGE_MANAGER = re.compile(r"\b(npm|pnpm|yarn)\b")
NO_PACKAGE_MANAGER = re.compile(r"\b(npm|pnpm|yarn|node)\W*: (command not|not found|No such|Permission)")
IF_NO_PACKAGE = "If the program is in no package, add its folder to the `mounts` setting."
BLAMED_FILE = re.compile(r"""([^\s"'(]+\.\w+)(?:[:(]\d|", line |$)""", re.MULTILINE)
FRAME = re.compile(r'^(\S.*?\.py):\d+: in |File "(.+?\.py)", line ', re.MULTILINE)


def broken_by_the_code(
    report: TestReport, files: Collection[str], frozen: Collection[str], root: str
) -> bool:
    """A conftest.py that cannot import the repository's own code stops pytest, and a patch can cure that."""
    if CONFTEST_FAILED not in report.output or any(t.outcome == Outcome.OUTCOME_PASSED for t in report.tests):
        return False
    if missing := MISSING_MODULE.findall(report.output):
        return is_ours(missing[-1], files)
    frames = {"".join(frame).removeprefix(f"{root}/") for frame in FRAME.findall(report.output)}
    origins = re.findall(r"(?:cannot import name '\w+' from|module) '([\w.]+)'", report.output)
    return any(path in files and path not in frozen for path in frames) or any(
        is_ours(module, files) for module in origins
    )


def check_started(report: TestReport, suite: Suite) -> None:
    environment = suite.workspace.environment
    _check_django_started(report, suite)
    if report.tests and (report.runner != Runner.RUNNER_EXIT_CODE or not report.exit_code):
        return
    if runner := MISSING_RUNNER.search(report.output):
        if runner[2]:
            raise missing_modules([runner[2]], environment, runner[1])
        raise _cannot_start(report, "a script is missing", "Name your test command with --test.")
    stopped = CONFTEST_FAILED in report.output or NO_DJANGO in report.output
    if stopped and (modules := MISSING_MODULE.findall(report.output)):
        raise missing_modules(modules[-1:], environment)
    if CONFTEST_FAILED in report.output:
        advice = (
            "Install the versions of the dependencies that this commit needs, or give the file what it lacks "
            "with the settings `pass_variables`, `mounts` or `services`."
        )
        raise _cannot_start(report, "pytest could not load a conftest.py", advice)
    command = f"`{environment.test_command}`"
    for starts, complains, advice in LAUNCHERS:
        if (
            report.exit_code
            and re.search(starts, suite.boxes.command)
            and re.search(complains, report.output)
        ):
            raise _cannot_start(report, f"{command} failed before its runner began", advice)
    if report.exit_code in SHELL_CANNOT_RUN:
        advice = "Install the program, add its folder to the `mounts` setting, or name another with --test."
        if environment.HasField("kit"):
            advice = PROGRAMS_ARE_NOT_SENT
        manager = PACKAGE_MANAGER.search(environment.test_command)
        if manager and not NO_PACKAGE_MANAGER.search(report.output):
            advice = f"Run `{manager[0]} install`, since the sandbox has no network. {IF_NO_PACKAGE}"
        raise _cannot_start(report, f"the shell could not run {command}", advice)
    is_pytest = report.runner == Runner.RUNNER_PYTEST or "pytest" in environment.test_command
    if is_pytest and report.exit_code in PYTEST_CANNOT_RUN:
        advice = _advice_on_pytest(report, environment)
        raise _cannot_start(report, f"{command} stopped before any test", advice)
    timed_out = any(test.outcome == Outcome.OUTCOME_TIMED_OUT for test in report.tests)
    if timed_out or not (report.finished or report.tests):
        advice = "Raise the `run_seconds` or `memory_mb` setting, or choose fewer tests with --test."
        raise _cannot_start(report, f"{command} ended without reporting a test", advice)
    if report.exit_code and _stopped_at_a_linter(report, suite):
        advice = (
            "A linter may have failed first. Mend that, install its version for this commit, "
            "or name only the runner with --test."
        )
        raise _cannot_start(report, f"{command} failed before its runner began", advice)
    if report.exit_code and _should_have_reported(report, suite):
        advice = "Install the project's dependencies, since the sandbox has no network, or correct --test."
        raise _cannot_start(report, f"{command} failed before its runner reported any test", advice)


def _advice_on_pytest(report: TestReport, environment: Environment) -> str:
    if not NO_PLUGIN.search(report.output):
        return "Correct pytest's arguments or configuration, or name your test command with --test."
    if _borrows_pytest(environment):
        return f"A pytest plugin is probably missing. {MAKE_A_VIRTUALENV}"
    python = environment.interpreter or "the tests' Python"
    advice = missing_modules_advice(environment)
    return f"Unless that is misspelt, a pytest plugin is missing from {python}. {advice}"


def _borrows_pytest(environment: Environment) -> bool:
    return (
        sys.executable in environment.test_command
        and "PYTEST_DISABLE_PLUGIN_AUTOLOAD" in environment.variables
    )


def _check_django_started(report: TestReport, suite: Suite) -> None:
    """A fault in the settings or the models can be a patch's target. One in their surroundings cannot."""
    failure = next((test for test in report.tests if test.id == WHOLE_SUITE), None)
    if report.runner != Runner.RUNNER_UNITTEST or not failure:
        return
    modules = MISSING_MODULE.findall(failure.message)
    if modules and not is_ours(modules[-1], suite.tree.files):
        raise missing_modules(modules[-1:], suite.workspace.environment)
    if not FAULT_IN_THE_CODE.match(failure.message):
        place = "".join(f" ({frame.path}:{frame.line})" for frame in failure.traceback[-1:])
        cause = failure.message.partition("\n")[0][:300]
        raise EnvironmentFault(
            "tests_cannot_start",
            f"the tests could not start: Django stopped before the first one{place}\n  {cause}\n"
            "Give the tests what they need with the settings `pass_variables` (a variable), "
            "`mounts` (an ignored file such as .env) or `services` (a database).",
        )


def _should_have_reported(report: TestReport, suite: Suite) -> bool:
    """An error in the repository's own code may stop a build first, and a patch can cure that."""
    if report.runner == Runner.RUNNER_UNITTEST:
        return report.exit_code != NO_TESTS
    if report.runner not in (Runner.RUNNER_EXIT_CODE, Runner.RUNNER_REPORTER):
        return False
    root = f"{suite.workspace.environment.root}/"
    blamed = (path.removeprefix(root) for path in BLAMED_FILE.findall(report.output))
    is_ours = any(path in suite.tree.files and not RUNNER_FILE.fullmatch(path) for path in blamed)
    return _names_a_runner(suite) and not (is_ours and report.runner == Runner.RUNNER_EXIT_CODE)


def _stopped_at_a_linter(report: TestReport, suite: Suite) -> bool:
    """It blames the repository's code, as a compiler does, but the tests could have run."""
    if report.runner != Runner.RUNNER_EXIT_CODE or COMPILER_ERROR.search(report.output):
        return False
    return _names_a_runner(suite) and bool(LINTER.search(suite.boxes.command))


def _names_a_runner(suite: Suite) -> bool:
    command = suite.boxes.command
    reporters = (language.reporter for language in LANGUAGES if language.reporter)
    return bool(PYTHON_RUNNER.search(command)) or any(each.starts.search(command) for each in reporters)


def check_not_shadowed(shadowed: Mapping[str, str]) -> None:
    if shadowed:
        path = min(shadowed)
        raise EnvironmentFault(
            "tests_cannot_start",
            f"the tests import {shadowed[path]} instead of the repository's {path}, "
            "so no patch could affect them\n"
            "Install the project with `pip install -e .`, or put its source folder on PYTHONPATH in --test.",
        )


def is_ours(module: str, files: Collection[str]) -> bool:
    """Whether a patch could supply it: it is here, a test file is named after it, or it is a misspelling."""
    package = module.partition(".")[0]
    known = sys.stdlib_module_names | {
        part.removeprefix("test_").removesuffix("_test")
        for path in files
        if path.endswith(".py")
        for part in path.removesuffix(".py").split("/")
    }
    # A name that extends another, as httpx does, is somebody's package rather than a slip.
    near = difflib.get_close_matches(package, known, cutoff=0.85)
    return package in known or any(not package.startswith(name) for name in near)


def missing_modules(modules: Collection[str], environment: Environment, python: str = "") -> EnvironmentFault:
    return EnvironmentFault(
        "tests_cannot_start",
        f"the tests could not start: no module named {listed(map(repr, modules))} "
        f"in {python or environment.interpreter or 'their Python'}\n{missing_modules_advice(environment)}",
    )


def missing_modules_advice(environment: Environment) -> str:
    if virtualenv := environment.bypassed_virtualenv.removeprefix(f"{environment.root}/"):
        return (
            f"That is not the Python of {virtualenv}. Activate {virtualenv}, "
            f"or start --test with `{virtualenv}/bin/python -m`."
        )
    if _borrows_pytest(environment):
        return MAKE_A_VIRTUALENV
    return "Install it there, or name your test command with --test."


def _cannot_start(report: TestReport, cause: str, advice: str) -> EnvironmentFault:
    lines = [line.strip()[:200] for line in report.output.splitlines() if line.strip()]
    telling = [line for line in lines if re.search(r"error|not found|denied|can't open", line, re.IGNORECASE)]
    quoted = "".join(f"\n  {line}" for line in (telling or lines)[-3:])
    return EnvironmentFault("tests_cannot_start", f"the tests could not start: {cause}{quoted}\n{advice}")
