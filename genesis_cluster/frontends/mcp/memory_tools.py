from collections import deque
from typing import Annotated, Any, Literal

from pydantic import Field

from genesis_cluster.client import Client
from genesis_cluster.client.memory import ProjectMemory
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.ingestion.fields import (
    document_of,
    filter_named,
    kind_named,
    local_time,
    time_named,
)
from genesis_cluster.v1.memory_pb2 import Kind, Memory, ResolveConflictRequest

Project = Annotated[str, Field(description="Leave out for the current project.")]
KindName = Literal["fact", "decision", "lesson", "procedure", "event", "episode", "conversation", "knowledge"]

SOURCE = "mcp"
THREAD_LINES = 50
SHOWN = ("id", "text", "kind", "time", "tags", "source", "place", "thread", "archived", "origin")


class MemoryTools:
    def __init__(self, client: Client) -> None:
        self._client = client

    def remember(
        self,
        text: str,
        kind: KindName = "fact",
        tags: list[str] | None = None,
        due: Annotated[str, Field(description="An ISO 8601 time, which makes it an event.")] = "",
        confidence: float | None = None,
        pinned: bool = False,
        project: Project = "",
    ) -> dict[str, Any]:
        """Store one self-contained statement for later sessions.
        A repeat reinforces the first, and a secret is refused. The result lists what it contradicts."""
        details = Memory(
            kind=kind_named(kind), tags=tags, confidence=confidence, pinned=pinned, source=SOURCE
        )
        if due:
            details.kind = Kind.KIND_EVENT
            details.time.CopyFrom(time_named(due))
        memory = self._memory(project)
        stored = memory.remember(text, details)
        conflicts = [_brief(memory.get(other)) for other in stored.conflicts]
        return {"id": stored.id, "repeat": stored.repeat, "conflicts": conflicts}

    def recall(
        self,
        query: str,
        limit: Annotated[int, Field(ge=0, le=1000, description="Default: ten that have not faded.")] = 0,
        kinds: list[KindName] | None = None,
        tags: list[str] | None = None,
        since: str = "",
        until: str = "",
        project: Project = "",
    ) -> dict[str, Any]:
        """Search memory and ingested documents by meaning and by words, best first.
        With a limit, hits may be unrelated; one with an origin is a peer's word.
        Times are ISO 8601, and a day without a time is included."""
        found = self._memory(project).recall(
            query, limit, filter_named([*(kinds or [])], tags or [], since, until)
        )
        hits = [_brief(hit.details) | {"text": hit.text, "score": round(hit.score, 3)} for hit in found.hits]
        return {"hits": hits, "partial": found.partial}

    def capsule(self, query: str, project: Project = "") -> dict[str, Any]:
        """At most 200 tokens of memory that bear on a task, or nothing if none does."""
        brief = self._memory(project).capsule(query)
        return {"text": brief.text, "ids": list(brief.ids), "partial": brief.partial}

    def digest(self, project: Project = "") -> dict[str, Any]:
        """About 300 tokens on the project: what is due, what is known, and the latest work."""
        brief = self._memory(project).digest()
        return {"text": brief.text, "ids": list(brief.ids), "partial": brief.partial}

    def reinforce(self, id: str, pinned: bool | None = None, project: Project = "") -> dict[str, Any]:
        """Say that a memory proved useful, so that it fades more slowly. A pinned one never fades."""
        used = self._memory(project).reinforce(id, pinned=pinned)
        return {"id": used.id, "uses": used.uses, "pinned": used.pinned}

    def forget(self, id: str, project: Project = "") -> dict[str, Any]:
        """Delete a memory for good."""
        self._memory(project).forget(id)
        return {"forgotten": id}

    def conflicts(
        self,
        id: str = "",
        resolution: Literal["accept", "keep", "dismiss"] | None = None,
        project: Project = "",
    ) -> dict[str, Any]:
        """List memories that contradict one another.
        With an id and a resolution, first settle that one's: accept the newer, keep the older, or dismiss."""
        memory = self._memory(project)
        if id or resolution:
            name = f"RESOLUTION_{(resolution or 'unspecified').upper()}"
            memory.resolve(id, ResolveConflictRequest.Resolution.Value(name))
        found = memory.conflicts()
        pairs = [{"newer": _brief(each.newer), "older": _brief(each.older)} for each in found.conflicts[:50]]
        return {"conflicts": pairs, "total": len(found.conflicts)}

    def open_thread(self, name: str, note: str, project: Project = "") -> dict[str, Any]:
        """Begin a named thread of work, or add to it. Note what is done and what comes next."""
        if not name.strip():
            raise InputError("bad_request", "the thread has no name\nGive it one.")
        stored = self._memory(project).remember(note, Memory(thread=name.strip(), source=SOURCE))
        return {"thread": name.strip(), "id": stored.id}

    def resume_thread(self, name: str = "", project: Project = "") -> dict[str, Any]:
        """A thread's latest notes in order, and what else bears on them. Without a name, list threads."""
        memory = self._memory(project)
        if not name.strip():
            threads = memory.threads()[:THREAD_LINES]
            return {
                "threads": [
                    {"name": t.name, "notes": t.memories, "latest": local_time(t.latest)} for t in threads
                ]
            }
        notes = deque(memory.thread(name.strip()), THREAD_LINES)
        if not notes:
            raise InputError(
                "unknown_thread", f"there is no thread {name[:80]!r}\nLeave the name out to list them."
            )
        query = f"{name}\n{notes[-1].text}"
        related, bearing = memory.recall(query), memory.capsule(query).ids
        return {
            "thread": name.strip(),
            "notes": [{"id": note.id, "time": local_time(note.time), "text": note.text} for note in notes],
            "related": [
                hit.text for hit in related.hits if hit.id in bearing and hit.details.thread != name.strip()
            ],
        }

    def _memory(self, project: str) -> ProjectMemory:
        return self._client.memory(project)


def _brief(memory: Memory) -> dict[str, Any]:
    """Only what is worth an agent's tokens."""
    document = document_of(memory)
    challenges = [link for link in document["links"] if link["relation"] in ("contradicts", "supersedes")]
    outdated = [link["id"] for link in challenges if link["incoming"]]
    return {name: document[name] for name in SHOWN if document[name]} | (
        {"outdated_by": outdated} if outdated else {}
    )
