"""A planner with a real evaluator, workers, sandboxes and LMDB, but no Ray."""

import uuid
from dataclasses import replace

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database
from genesis_cluster.client.upload import freeze
from genesis_cluster.config import Settings
from genesis_cluster.core.evaluation.service import Evaluator
from genesis_cluster.core.planning.planner import Planner
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.sandbox.worker import SandboxWorker
from genesis_cluster.faculties.experiments.service import ExperimentRunner
from genesis_cluster.faculties.learning.experience import Experience
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.faculties.tools.goal_tools import GoalTools
from genesis_cluster.faculties.tools.service import ToolRequests
from genesis_cluster.faculties.tools.toolset import Toolset
from genesis_cluster.faculties.tools.web import Web
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.internal.model_pb2 import Completion
from genesis_cluster.v1.goal_pb2 import GoalSpec, State
from tests.instance import MODEL_FIX, PYTEST

HOSTED = {"endpoints": [{"provider": "PROVIDER_OPENAI", "name": "scripted"}]}


class ScriptedModel:
    context_tokens = 8000

    def __init__(self, reply=MODEL_FIX):
        self.reply = reply
        self.prompts = []

    def complete(self, prompt, cancel, on_text=None):
        self.prompts.append(prompt)
        text = self.reply(prompt) if callable(self.reply) else self.reply
        return Completion(samples=[{"text": text}], input_tokens=300, output_tokens=40, model="scripted")


class InProcess:
    def __init__(self, path, *, tools=False):
        """With `tools` it has a trust gate, and the agent has further tools. Loopback may be read."""
        self.home = Home(path)
        self.records = Records(self.home)
        self.model = ScriptedModel()
        self.keys_seen = []
        trees = self.records.trees
        workers = [SandboxWorker(trees, self.home.scratch) for _ in range(2)]
        self.memory = MemoryStore(self.home.memory, open_encoder=lambda *_: None)
        self.learned = Database(self.home.learning)
        self.experience = Experience(self.learned, self.records)
        self.services = Services(
            Evaluator(trees, self.home), Pool(workers), self.open_model, self.memory, self.experience
        )
        self.trusted = Database(self.home.trust) if tools else None
        self.open_planner()

    def open_planner(self):
        if self.trusted:
            self.gate = Gate(self.trusted)
            self.toolset = Toolset(self.home, self.gate, Web(self.home.pages, ["127.0.0.1"]))
            self.services = replace(self.services, tools=GoalTools(self.toolset, self.services, self.records))
            self.gate.on_decision.append(lambda action: self.planner.resume_decided())
            self.tools = ToolRequests(self.toolset, self.services, self.records)
        self.planner = Planner(self.records, self.services, max_running=2)
        self.open_experiments()

    def open_experiments(self):
        self.experiments = ExperimentRunner(
            self.learned, self.records, self.planner, self.services, self.experience.lineage
        )

    def open_model(self, endpoints, keys):
        self.keys_seen.append(dict(keys))
        return self.model

    def restart(self):
        self.close_planner()
        self.open_planner()

    def close_planner(self):
        self.planner.close()
        if self.trusted:
            self.toolset.server_tools.close()

    def close(self):
        self.close_planner()
        for part in filter(None, (self.memory, self.records, self.learned, self.trusted)):
            part.close()

    def spec(self, repo, test=PYTEST, **fields):
        upload = freeze(self.home, Settings(evidence_seconds=0), repo, test, None)
        self.planner.put_blobs(list(map(upload.reader(), upload.digests())))
        return GoalSpec(workspace=upload.workspace, **fields)

    def submit(self, repo, keys=(), **fields):
        return self.planner.submit(uuid.uuid4().hex, self.spec(repo, **fields), dict(keys)).id

    def until(self, goal_id, state=State.STATE_DONE):
        version, goal = self.planner.wait(goal_id, -1, 0)
        while goal.state != state:
            assert goal.state != State.STATE_DONE, goal
            version, goal = self.planner.wait(goal_id, version, 5)
        return goal

    def tried(self, goal_id):
        return [
            tried.key for event in self.records.goals.journal(goal_id) for tried in event.batch_tried.tried
        ]
