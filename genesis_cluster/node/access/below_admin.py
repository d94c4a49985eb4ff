"""What is refused or changed in the calls of `read` and `work`, so that they keep to their role."""

from typing import Any

from genesis_cluster.node.access.caller import Caller, Proceed, Rule
from genesis_cluster.node.access.models import check_model_name, confine_endpoint, confine_models
from genesis_cluster.node.access.repositories import look_up_project
from genesis_cluster.node.access.roles import READ, refuse_other_fields
from genesis_cluster.node.access.workspaces import confine_workspace
from genesis_cluster.v1.chat_pb2 import ChatMessage
from genesis_cluster.v1.experiment_pb2 import Experiment, GetExperimentRequest
from genesis_cluster.v1.memory_pb2 import FindProjectRequest, GetCapsuleRequest, PrepareEmbedderRequest
from genesis_cluster.v1.node_pb2 import BorrowModelRequest, PrepareModelRequest
from genesis_cluster.v1.planner_pb2 import SubmitGoalRequest
from genesis_cluster.v1.sandbox_pb2 import RunRequest

OPEN_GOAL_FIELDS = """
    description workspace hidden_tests protect patch budget seed models project faculties head targets allow
    change agents history asked_by
"""


def _submit_goal(caller: Caller, request: SubmitGoalRequest, proceed: Proceed) -> Any:
    refuse_other_fields(caller.token, request.spec, OPEN_GOAL_FIELDS)
    confine_workspace(caller, request.spec.workspace)
    confine_models(caller, request.spec.models)
    # Whoever chooses the model chooses its calls, and the owner's MCP servers run outside the sandbox.
    request.spec.faculties.tools = False
    return proceed(request)


def _run(caller: Caller, request: RunRequest, proceed: Proceed) -> Any:
    confine_workspace(caller, request.workspace)
    return proceed(request)


def _say(caller: Caller, request: ChatMessage, proceed: Proceed) -> Any:
    confine_models(caller, request.models)
    return proceed(request)


def _prepare_model(caller: Caller, request: PrepareModelRequest, proceed: Proceed) -> Any:
    check_model_name(caller, request.model)
    return proceed(request)


def _borrow_model(caller: Caller, request: BorrowModelRequest, proceed: Proceed) -> Any:
    confine_endpoint(caller, request.endpoint)
    return proceed(request)


def _prepare_embedder(caller: Caller, request: PrepareEmbedderRequest, proceed: Proceed) -> Any:
    """A key would replace the node's, and every project's memories would go to its account."""
    return proceed(PrepareEmbedderRequest())


def _get_capsule(caller: Caller, request: GetCapsuleRequest, proceed: Proceed) -> Any:
    request.unseen |= caller.token.role == READ
    return proceed(request)


def _find_project(caller: Caller, request: FindProjectRequest, proceed: Proceed) -> Any:
    return look_up_project(caller, request, proceed) if caller.token.role == READ else proceed(request)


def _get_experiment(caller: Caller, request: GetExperimentRequest, proceed: Proceed) -> Experiment:
    """A task's variables may be secrets, and its cases and tests hidden."""
    experiment: Experiment = proceed(request)
    for task in experiment.spec.tasks:
        task.workspace.environment.ClearField("variables")
        task.ClearField("cases")
        task.ClearField("hidden_tests")
    return experiment


BELOW_ADMIN: dict[str, Rule] = {
    "PlannerService/SubmitGoal": _submit_goal,
    "SandboxService/Run": _run,
    "ChatService/Say": _say,
    "NodeService/PrepareModel": _prepare_model,
    "NodeService/BorrowModel": _borrow_model,
    "MemoryService/PrepareEmbedder": _prepare_embedder,
    "MemoryService/GetCapsule": _get_capsule,
    "MemoryService/FindProject": _find_project,
    "ExperimentService/GetExperiment": _get_experiment,
}
