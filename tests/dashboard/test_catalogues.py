import json
import re
from typing import get_args

import pytest

from genesis_cluster.base.telemetry.metrics import _PROPOSERS
from genesis_cluster.core.planning.attempts import EXTERNAL
from genesis_cluster.core.planning.kinds import PEER, SUBMITTED
from genesis_cluster.faculties.mind.temperament.advisor import ROLES
from genesis_cluster.frontends.dashboard.api.learning import CHANGES
from genesis_cluster.frontends.dashboard.guard import STATIC
from genesis_cluster.frontends.dashboard.working_tree import PatchState
from genesis_cluster.stored.goal_pb2 import Event
from genesis_cluster.v1 import dream_pb2, goal_pb2, memory_pb2, mind_pb2, tool_pb2, trust_pb2

ENUMS = {
    "is": (goal_pb2.Status, trust_pb2.Phase, dream_pb2.Stage, mind_pb2.Condition),
    "severity": (goal_pb2.Severity,),
    "kind": (memory_pb2.Kind,),
    "relation": (memory_pb2.Relation,),
    "realm": (trust_pb2.Realm,),
    "level": (trust_pb2.Level,),
    "risk": (trust_pb2.Risk,),
    "supplier": (tool_pb2.Supplier,),
}


def catalogue(code):
    return json.loads((STATIC / "locales" / f"{code}.json").read_bytes())


@pytest.mark.parametrize("code", ["de", "fr", "es"])
def test_a_translation_has_the_same_keys_placeholders_and_commands(code):
    def shape(words):
        return {
            key: sorted(re.findall(r"\{\w+\}|`genesis \w+|`", text)) for key, text in words.items() if text
        }

    assert shape(catalogue(code)) == shape(catalogue("en"))


def test_each_key_that_the_scripts_name_exists():
    source = "".join(path.read_text() for path in STATIC.rglob("*.js"))
    endings = {"t": [""], "rich": [""], "card": ["", ".about"], "field": ["", ".about"], "empty": [".empty"]}
    endings |= {"heading": ["", ".about"], "list": [".empty"]}
    calls = re.findall(rf'\b({"|".join(endings)})\("([\w.]+)"', source)
    named = {key + ending for call, key in calls for ending in endings[call]}
    named.update(re.findall(r'"([\w.]+\.about)"', source))
    assert len(named) > 100
    assert named - catalogue("en").keys() == set()


def test_each_name_that_the_node_can_send_has_a_label():
    names = {
        f"{group}.{name.partition('_')[2].lower()}"
        for group, enums in ENUMS.items()
        for enum in enums
        for name, number in enum.items()
        if number
    }
    names.update(f"event.{field.name}" for field in Event.DESCRIPTOR.oneofs_by_name["what"].fields)
    names.update(f"proposer.{name}" for name in (*_PROPOSERS, SUBMITTED, PEER, EXTERNAL))
    lists = re.findall(
        r'"(\w+)"', re.search("TEST_LISTS = .*", (STATIC / "views/evidence.js").read_text())[0]
    )
    names.update(f"evidence.{name}{ending}" for name in lists for ending in ("", ".about"))
    names.update(f"gauge.{name}{ending}" for name in ROLES for ending in ("", ".about"))
    names.update(f"dream.{name}" for name in CHANGES)
    states = set(get_args(PatchState)) - {"unapplied"}
    names.update(f"tree.{name}{ending}" for name in states for ending in ("", ".about"))
    assert names - catalogue("en").keys() == set()
