"""Measures the machine, the queue and the audit trail. Each look is bounded, however long the history."""

import shutil
from itertools import islice

import psutil

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.goals import GoalStore
from genesis_cluster.faculties.mind.temperament.gauges import Conditions
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.v1.goal_pb2 import State
from genesis_cluster.v1.trust_pb2 import Action, ListActionsRequest, Phase

LONG_QUEUE = 50


def latest_actions(gate: Gate) -> list[Action]:
    return list(gate.page(ListActionsRequest()).actions)


def measure(home: Home, goals: GoalStore, max_queue: int, gate: Gate, latest: list[Action]) -> Conditions:
    ram = psutil.virtual_memory()
    newest = islice(goals.newest_first(), LONG_QUEUE)
    queued = sum(state.goal.state == State.STATE_QUEUED and not state.experiment for state in newest)
    unfinished = gate.page(ListActionsRequest(open=True)).actions
    return Conditions(
        free_disk_bytes=shutil.disk_usage(home.path).free,
        free_ram_share=ram.available / ram.total,
        queue_share=queued / min(LONG_QUEUE, max_queue),
        waiting_actions=sum(action.phase == Phase.PHASE_WAITING for action in unfinished),
        rebuffs=[action.history[-1].time.seconds for action in latest if _rebuffed(action)],
    )


def _rebuffed(action: Action) -> bool:
    refused = action.phase in (Phase.PHASE_DENIED, Phase.PHASE_UNDONE)
    return refused and action.history[-1].by_user and not (action.typed or action.always_ask)
