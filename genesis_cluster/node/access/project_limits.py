"""The methods that are open to a token that is limited to projects, each with its rule. Any other is refused.

Naming another project is refused. What belongs to one is left out of lists, and is unknown by its id.
"""

from contextlib import suppress
from pathlib import PurePath
from typing import Any

from genesis_cluster.base.project_names import project_name
from genesis_cluster.core.planning.history import list_goals
from genesis_cluster.errors import InputError
from genesis_cluster.internal.exchange_pb2 import PlaceRequest
from genesis_cluster.node.access import own_blobs
from genesis_cluster.node.access.caller import Caller, Proceed, Rule
from genesis_cluster.node.access.repositories import look_up_project
from genesis_cluster.node.access.roles import needs_all_projects
from genesis_cluster.v1 import chat_pb2, dream_pb2, memory_pb2, planner_pb2, trust_pb2


def _require_project(caller: Caller, name: str) -> None:
    """The name of a project that was merged into another stands for that one, with all its memories."""
    name = project_name(name)
    if name not in caller.token.projects:
        advice = "Name one of those with --project, or work in its repository."
        raise needs_all_projects(caller.token, f"the project {name}", advice)
    if caller.node.settings.has("memory"):
        standing_for = caller.node.memory.place(PlaceRequest(name=name)).project
        if standing_for not in caller.token.projects:
            advice = "Ask an admin for a token for that one."
            raise needs_all_projects(caller.token, f"the project that {name} was merged into", advice)


def _unknown(noun: str, prefix: str, listing: str) -> InputError:
    """In the words of `Table.find`."""
    return InputError(f"unknown_{noun}", f"there is no {noun} {prefix[:64]!r}\n`{listing}` lists them.")


def _of_no_project(caller: Caller, request: Any, proceed: Proceed) -> Any:
    return proceed(request)


def _of_a_project(caller: Caller, request: Any, proceed: Proceed) -> Any:
    _require_project(caller, request.project)
    return proceed(request)


# Goals


def _has_goal(caller: Caller, goal_id: str) -> bool:
    with suppress(InputError):
        return caller.node.records.goals.find(goal_id).spec.project in caller.token.projects
    return False


def _of_a_goal(caller: Caller, request: Any, proceed: Proceed) -> Any:
    state = caller.node.records.goals.find(request.id)
    if state.spec.project not in caller.token.projects:
        raise _unknown("goal", request.id, "genesis goals")
    request.id = state.goal.id
    return proceed(request)


def _submit_goal(caller: Caller, request: planner_pb2.SubmitGoalRequest, proceed: Proceed) -> Any:
    spec = request.spec
    spec.project = project_name(spec.project or PurePath(spec.workspace.environment.root).name)
    _require_project(caller, spec.project)
    own_blobs.require_for_goal(caller, spec)
    goal = proceed(request)
    # An id that is in use is answered with the goal that has it.
    if not _has_goal(caller, goal.id):
        raise InputError("bad_id", f"the id {goal.id} is taken\nChoose another, or leave it out.")
    return goal


def _list_goals(caller: Caller, request: planner_pb2.ListGoalsRequest, proceed: Proceed) -> Any:
    return list_goals(caller.node.records, request, caller.token.projects)


# Actions belong to their goal's project, or else to none.


def _get_action(caller: Caller, request: trust_pb2.GetActionRequest, proceed: Proceed) -> Any:
    if not _has_goal(caller, (action := proceed(request)).goal):
        raise _unknown("action", request.id, "genesis audit")
    return action


def _list_actions(caller: Caller, request: trust_pb2.ListActionsRequest, proceed: Proceed) -> Any:
    while True:
        page = proceed(request)
        own = [action for action in page.actions if _has_goal(caller, action.goal)]
        if own or not page.next_page_token:
            return trust_pb2.ListActionsResponse(actions=own, next_page_token=page.next_page_token)
        request.page_token = page.next_page_token


# Memory


def _get_overview(caller: Caller, request: memory_pb2.GetOverviewRequest, proceed: Proceed) -> Any:
    whole = proceed(request)
    own = {name: count for name, count in whole.projects.items() if name in caller.token.projects}
    return memory_pb2.Overview(
        projects=own, shards=[sum(own.values())], embedder=whole.embedder, migrating=whole.migrating
    )


# Chats


def _all_chats(caller: Caller) -> dict[str, str]:
    """Each one's project, by id."""
    return {
        chat.id: chat.project for chat in caller.node.conversations.page(chat_pb2.ListChatsRequest()).chats
    }


def _list_chats(caller: Caller, request: chat_pb2.ListChatsRequest, proceed: Proceed) -> Any:
    if request.project:
        _require_project(caller, request.project)
    chats = proceed(request).chats
    return chat_pb2.ListChatsResponse(chats=[chat for chat in chats if chat.project in caller.token.projects])


def _of_a_chat(caller: Caller, request: Any, proceed: Proceed) -> Any:
    chat = caller.node.conversations.transcript(chat_pb2.GetChatRequest(id=request.id)).chat
    if chat.project not in caller.token.projects:
        raise _unknown("chat", request.id, "genesis chats")
    request.id = chat.id
    return proceed(request)


def _of_a_turn(caller: Caller, request: Any, proceed: Proceed) -> Any:
    if _all_chats(caller).get(request.chat) not in caller.token.projects:
        raise _unknown("chat", request.chat, "genesis chats")
    return proceed(request)


def _say(caller: Caller, request: chat_pb2.ChatMessage, proceed: Proceed) -> Any:
    begun_in = _all_chats(caller).get(request.chat)
    if begun_in and begun_in not in caller.token.projects:
        raise _unknown("chat", request.chat, "genesis chats")
    _require_project(caller, begun_in or request.project)
    request.without_narrative = True
    return proceed(request)


# Schemas serve every project. Their examples and precedents are each of one.


def _own_part(caller: Caller, schema: dream_pb2.Schema) -> dream_pb2.Schema | None:
    projects, part = caller.token.projects, dream_pb2.Schema()
    part.CopyFrom(schema)
    part.ClearField("precedents")
    part.precedents.extend(each for each in schema.precedents if each.project in projects)
    if schema.project in projects:
        return part
    for name in ("project", "example", "imports"):
        part.ClearField(name)
    for rule in part.rules:
        # They quote the first fix's surroundings.
        for detail in ("place", "form", "free_holes"):
            rule.ClearField(detail)
    return part if part.precedents else None


def _list_schemas(caller: Caller, request: dream_pb2.ListSchemasRequest, proceed: Proceed) -> Any:
    if request.project:
        _require_project(caller, request.project)
    page = proceed(request)
    own = filter(None, (_own_part(caller, schema) for schema in page.schemas))
    return dream_pb2.ListSchemasResponse(schemas=own, next_page_token=page.next_page_token)


def _get_schema(caller: Caller, request: dream_pb2.GetSchemaRequest, proceed: Proceed) -> Any:
    if (schema := _own_part(caller, proceed(request))) is None:
        raise _unknown("schema", request.id, "genesis schemas list")
    return schema


PROJECT_LIMITS: dict[str, Rule] = {
    "NodeService/GetStatus": _of_no_project,
    "NodeService/PrepareModel": _of_no_project,
    "PlannerService/FindMissingBlobs": own_blobs.find_missing,
    "PlannerService/PutBlobs": own_blobs.put,
    "PlannerService/ReviseSnapshot": own_blobs.revise,
    "PlannerService/SubmitGoal": _submit_goal,
    "PlannerService/ListGoals": _list_goals,
    "PlannerService/GetGoal": _of_a_goal,
    "PlannerService/WatchGoal": _of_a_goal,
    "PlannerService/CancelGoal": _of_a_goal,
    "PlannerService/SupplyKeys": _of_a_goal,
    "PlannerService/GetChanges": _of_a_goal,
    "PlannerService/ReportUse": _of_a_goal,
    "PlannerService/GetJournal": _of_a_goal,
    "PlannerService/GetLog": _of_a_goal,
    "SandboxService/Run": own_blobs.run,
    # A handle cannot be guessed, and no answer about a goal has it.
    "EvaluatorService/HoldTests": _of_no_project,
    "EvaluatorService/ReleaseTests": _of_no_project,
    "MemoryService/Remember": _of_a_project,
    "MemoryService/Import": _of_a_project,
    "MemoryService/Forget": _of_a_project,
    "MemoryService/Reinforce": _of_a_project,
    "MemoryService/Recall": _of_a_project,
    "MemoryService/GetCapsule": _of_a_project,
    "MemoryService/GetDigest": _of_a_project,
    "MemoryService/GetMemory": _of_a_project,
    "MemoryService/ListMemories": _of_a_project,
    "MemoryService/ListGroups": _of_a_project,
    "MemoryService/SetLink": _of_a_project,
    "MemoryService/Explore": _of_a_project,
    "MemoryService/ListConflicts": _of_a_project,
    "MemoryService/ResolveConflict": _of_a_project,
    "MemoryService/FindProject": look_up_project,
    "MemoryService/PrepareEmbedder": _of_no_project,
    "MemoryService/GetOverview": _get_overview,
    "ChatService/Say": _say,
    "ChatService/StopAnswer": _of_a_turn,
    "ChatService/RecordGoal": _of_a_turn,
    "ChatService/ListChats": _list_chats,
    "ChatService/GetChat": _of_a_chat,
    "ChatService/DeleteChat": _of_a_chat,
    "DreamService/Learn": _of_a_project,
    "DreamService/ListSchemas": _list_schemas,
    "DreamService/GetSchema": _get_schema,
    "TrustService/GetAction": _get_action,
    "TrustService/ListActions": _list_actions,
}
