import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.ingestion.lines import read_lines
from genesis_cluster.v1 import memory_pb2 as pb
from tests.memories import GITHUB_TOKEN, bytes_under


def test_a_fact_stored_200_times_is_one_memory_reinforced(mind):
    spellings = ["The build uses make.", "the build uses  make", "Build uses make!", "THE BUILD USES MAKE"]
    ids = {mind.add(spellings[number % 4]) for number in range(100)}
    mind.import_(*[{"text": spellings[0]}] * 100)
    [memory] = mind.everything()
    assert ({memory.id}, memory.text, memory.uses) == (ids, spellings[0], 199)


def test_case_counts_in_options_and_code(mind):
    assert len({mind.add(text) for text in ("Pass -v", "Pass -V", "Set `PATH`", "Set `Path`")}) == 4


def test_an_exported_memory_goes_on_absorbing_repeats(mind):
    first = mind.add("We use port 8080")
    mind.import_(*mind.everything(), project="copy")
    assert mind.add("We use port 8080", project="copy") == first


def test_a_request_that_is_delivered_twice_is_no_repeat(mind):
    for _ in range(2):
        mind.store.remember(pb.RememberRequest(text="Deploys go out on Tuesdays", request_id="once"))
        mind.import_({"text": "Hello", "thread": "chat"}, request_id="import")
    assert [memory.uses for memory in mind.everything()] == [0, 0]


def test_memories_with_ids_are_updated_and_never_merged(mind):
    mind.import_({"id": "A/1 é", "text": "Yes"}, {"id": "a/1 é", "text": "Yes"})
    mind.import_({"id": "A/1 é", "text": "The cat is called Miso"})
    assert {m.id: m.text for m in mind.everything()} == {"A/1 é": "The cat is called Miso", "a/1 é": "Yes"}
    assert mind.ids("what is the pet's name", 1) == ["A/1 é"]


def test_importing_again_changes_a_pin_only_if_the_line_mentions_it(mind):
    for field, pinned in ((', "pinned": true', True), ("", True), (', "pinned": false', False)):
        line = f'{{"id": "a", "text": "Never deploy on Fridays"{field}}}'
        mind.import_(*read_lines(io.BytesIO(line.encode()), "lines", print))
        assert mind.get("a").pinned == pinned


def test_projects_do_not_see_one_another(mind):
    mind.add("The cache lives in Redis", project="shop")
    assert mind.ids("cache", 5) == mind.ids("cache", 5, project="blog") == []
    assert len(mind.ids("cache", 5, project="shop")) == 1


def test_a_forgotten_memory_never_returns(mind):
    gone, kept = mind.add("We use port 8080"), mind.add("We moved to port 9090")
    assert gone in mind.ids("port 8080")
    mind.store.forget(pb.ForgetRequest(id=gone))
    for disturb in (list, mind.restart, lambda: mind.store.rebuild(pb.RebuildRequest())):
        disturb()
        assert mind.ids("We use port 8080", 10) == [kept]
    assert (mind.conflicts(), list(mind.get(kept).links)) == ([], [])
    with pytest.raises(InputError, match="no memory"):
        mind.store.forget(pb.ForgetRequest(id=gone))


def test_a_secret_is_refused_by_name_and_an_import_is_redacted(mind):
    with pytest.raises(InputError, match="GitHub token") as refusal:
        mind.add(f"The bot's key is {GITHUB_TOKEN}")
    assert GITHUB_TOKEN not in refusal.value.message
    assert mind.import_({"text": f"push with {GITHUB_TOKEN} please"}, {"text": "thanks"}).redacted == 1
    assert mind.everything()[0].text == "push with [redacted GitHub token] please"
    assert GITHUB_TOKEN.encode() not in bytes_under(mind.path)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"text": " "}, "empty"),
        ({"text": "x" * 100_001}, "100,000"),
        ({"text": "x", "id": "i" * 600}, "256 bytes"),
        ({"text": "x", "confidence": float("nan")}, "confidence"),
        ({"text": "x", "kind": "KIND_EVENT"}, "needs a time"),
        ({"text": "x", "kind": 99}, "kind"),
        ({"text": "x", "time": {"seconds": 1 << 60}}, "out of range"),
        ({"text": "x", "tags": [GITHUB_TOKEN]}, "a tag holds a secret"),
    ],
)
def test_one_bad_memory_refuses_its_whole_batch(mind, bad, cause):
    with pytest.raises(InputError, match=f"memory 2 .*{cause}"):
        mind.import_({"text": "fine"}, bad)
    assert mind.everything() == []


def test_eight_writers_lose_nothing(mind):
    mind.migrate(shards=2)

    def write(writer):
        return [mind.add(text) for n in range(8) for text in (f"Job {writer}-{n} ran", "All share this")]

    with ThreadPoolExecutor(8) as threads:
        acknowledged = {each for ids in threads.map(write, range(8)) for each in ids}
    stored = {memory.id: memory for memory in mind.everything()}
    assert set(stored) == acknowledged
    assert sorted(memory.uses for memory in stored.values()) == [0] * 64 + [63]
