"""What of an order a lender believes. Whatever is not named here does not reach its goal."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from genesis_cluster.core.workspace.paths import check_path
from genesis_cluster.errors import InputError
from genesis_cluster.internal.lending_pb2 import Order
from genesis_cluster.v1.goal_pb2 import Budget, Faculties, GoalSpec
from genesis_cluster.v1.model_pb2 import ModelChoice
from genesis_cluster.v1.peer_pb2 import Lending
from genesis_cluster.v1.workspace_pb2 import Environment, GitFacts, Kit, Limits, Workspace

# The repository lies under this in an order, and under the borrower's id in place of the dash at the lender.
# No folder of either machine is named, and two borrowers share no build cache.
ROOTS = "/genesis-lent/-/"
FOLDER_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
DIGEST = re.compile(r"[0-9a-f]{64}")
MOST_ORDER_BYTES = 256 << 10

# Other variables may hold a secret, or name a folder that the lender would open for the tests.
_PLAIN = re.compile(
    r"LANG|LANGUAGE|LC_[A-Z]+|TZ|DJANGO_SETTINGS_MODULE|CGO_ENABLED|GOEXPERIMENT|PYTEST_DISABLE_PLUGIN_AUTOLOAD"
    r"|UV_(NO_SYNC|OFFLINE|PYTHON_DOWNLOADS|PROJECT_ENVIRONMENT)|POETRY_VIRTUALENVS_CREATE"
)
# Others could run the repository's programs in the build that all Go projects start from.
_GO_FLAGS = re.compile(r"(?:(?:-race|-trimpath|-mod=\w+|-count=\d+|-tags=[\w,.]+)(?: +|$))+")
_CAPPED = ("run_seconds", "test_seconds", "slow_test_seconds", "memory_bytes", "disk_bytes", "output_bytes")


def shared_variables(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in variables.items()
        if _PLAIN.fullmatch(name) or (name == "GOFLAGS" and _GO_FLAGS.fullmatch(value))
    }


def leaves_tree(path: str, target: bytes) -> bool:
    """Whether a symlink may lead out of its snapshot, given that no other in it does."""
    names = [name for name in target.split(b"/") if name not in (b"", b".")]
    climbs = next((count for count, name in enumerate(names) if name != b".."), len(names))
    # A ".." after a name goes up from wherever that name leads.
    return target.startswith(b"/") or climbs > path.count("/") or b".." in names[climbs:]


def is_relative(path: str) -> bool:
    try:
        check_path(path)
    except InputError:
        return False
    return True


def listings_of(order: Order) -> list[str]:
    """The ids of its snapshots."""
    named = (order.workspace.snapshot, order.workspace.environment.kit.snapshot)
    return list(dict.fromkeys([*named, order.head] if order.head else named))


def spec_for(order: Order, borrower: str, lending: Lending, seconds: float) -> GoalSpec:
    """`seconds` is the most that a search may take."""
    if order.ByteSize() > MOST_ORDER_BYTES or not all(map(DIGEST.fullmatch, listings_of(order))):
        raise bad_order("it is too long, or lacks a snapshot")
    workspace = Workspace(
        snapshot=order.workspace.snapshot,
        environment=_environment(order.workspace.environment, borrower),
        limits=_limits(order.workspace.limits, lending.limits),
    )
    lends_model = order.use_model and lending.HasField("model")
    return GoalSpec(
        description=order.description,
        workspace=workspace,
        head=order.head,
        protect=order.protect,
        targets=order.targets,
        allow=order.allow,
        budget=Budget(
            max_seconds=_capped(order.budget.max_seconds, seconds),
            max_tokens=order.budget.max_tokens if order.budget.HasField("max_tokens") else None,
            max_candidates=order.budget.max_candidates,
        ),
        seed=order.seed,
        models=ModelChoice(endpoints=[lending.model] if lends_model else []),
        faculties=Faculties(**dict.fromkeys(Faculties.DESCRIPTOR.fields_by_name, False)),
        project=f"peer {borrower}",
        asked_by=f"peer {borrower}",
    )


def bad_order(problem: str) -> InputError:
    return InputError("bad_order", f"the goal cannot be taken: {problem}")


def _environment(told: Environment, borrower: str) -> Environment:
    def moved(text: str) -> str:
        return text.replace(ROOTS, ROOTS.replace("/-/", f"/{borrower}/"))

    if not (told.root.startswith(ROOTS) and FOLDER_NAME.fullmatch(told.root.removeprefix(ROOTS))):
        raise bad_order(f"its root is not a folder in {ROOTS}")
    if not re.fullmatch(r"(3\.[0-9]{1,2})?", told.kit.python):
        raise bad_order("it names no version of Python 3")
    return Environment(
        root=moved(told.root),
        test_command=moved(told.test_command),
        setup_command=moved(told.setup_command),
        services=map(moved, told.services),
        interpreter="python" if told.interpreter else "",
        import_paths=_inside(told.import_paths),
        variables={name: moved(value) for name, value in shared_variables(told.variables).items()},
        fingerprint=hashlib.sha256(f"{borrower} {told.kit.snapshot} {told.fingerprint}".encode()).hexdigest(),
        kit=Kit(
            snapshot=told.kit.snapshot,
            python=told.kit.python,
            virtualenvs=_inside(told.kit.virtualenvs),
            outputs=_inside(told.kit.outputs),
        ),
        withheld_paths=filter(is_relative, told.withheld_paths),
        withheld_variables=told.withheld_variables,
        git=GitFacts(tag=told.git.tag) if told.HasField("git") else None,
    )


def _inside(paths: Sequence[str]) -> Sequence[str]:
    if not all(path == "." or is_relative(path) for path in paths):
        raise bad_order("it names a path outside the repository")
    return paths


def _limits(asked: Limits, most: Limits) -> Limits:
    limits = Limits(isolation=most.isolation, evidence_seconds=most.evidence_seconds)
    for name in _CAPPED:
        setattr(limits, name, _capped(getattr(asked, name), getattr(most, name)))
    if asked.HasField("evidence_seconds") and 0 <= asked.evidence_seconds < most.evidence_seconds:
        limits.evidence_seconds = asked.evidence_seconds
    return limits


def _capped(asked: float, most: float) -> float:
    return asked if 0 < asked < most else most
