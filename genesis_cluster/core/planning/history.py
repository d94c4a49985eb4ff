"""Questions about goals that the records alone can answer."""

from collections.abc import Container

from genesis_cluster.base.storage.goals import position
from genesis_cluster.core.planning.progress_text import journal_line
from genesis_cluster.core.planning.records import Records
from genesis_cluster.errors import InputError
from genesis_cluster.v1.planner_pb2 import GetJournalResponse, ListGoalsRequest, ListGoalsResponse
from genesis_cluster.v1.workspace_pb2 import Changes

PAGE_SIZE = 1000
PAGE_BYTES = 3 << 20


def list_goals(
    records: Records, request: ListGoalsRequest, projects: Container[str] | None = None
) -> ListGoalsResponse:
    page = ListGoalsResponse()
    size, last = 0, ""
    for state in records.goals.newest_first(request.page_token):
        if state.experiment or (projects is not None and state.spec.project not in projects):
            continue
        size += state.goal.ByteSize()
        if page.goals and (len(page.goals) == (request.page_size or PAGE_SIZE) or size > PAGE_BYTES):
            page.next_page_token = last
            break
        page.goals.append(state.goal)
        last = position(state)
    return page


def changes_of(records: Records, goal_id: str) -> Changes:
    state = records.goals.find(goal_id)
    if not state.goal.patch:
        raise InputError(
            "no_patch", f"goal {state.goal.id} has no patch\n`genesis show {state.goal.id}` says why."
        )
    return records.load(Changes, state.final.changes)


def journal_of(records: Records, goal_id: str) -> GetJournalResponse:
    events = records.goals.journal(records.goals.find(goal_id).goal.id)
    return GetJournalResponse(lines=map(journal_line, events))
