import pytest

from genesis_cluster.errors import InputError
from genesis_cluster.v1 import memory_pb2 as pb
from genesis_cluster.v1.memory_pb2 import Relation


@pytest.mark.parametrize(
    ("older", "newer", "query"),
    [
        ("We use port 8080", "We moved to port 9090", "which port do we use?"),
        ("The request timeout is 30 seconds", "The request timeout is 60 seconds", "request timeout"),
        (
            "We use Jenkins for CI",
            "We switched from Jenkins to GitHub Actions for CI",
            "what do we use for CI?",
        ),
        ("Caching is enabled in staging", "Caching is disabled in staging", "is there caching in staging?"),
        ("The API supports XML", "The API no longer supports XML", "does the API support XML?"),
        ("We use port 8080", "We moved to port 9090 last week because of a clash with Jenkins", "our port"),
        ("We use PostgreSQL", "We switched to MySQL", "which SQL database do we use?"),
        ("The timeout is 30 seconds", "The timeout is 2 minutes", "timeout"),
        ("Python 3.10 is required", "We require Python 3.12", "Python version"),
        ("CI runs on Jenkins", "CI runs on GitHub Actions", "where does CI run?"),
        ("Tests run with pytest", "We no longer use pytest", "pytest"),
        ("Logging is on", "Logging is off", "logging"),
        ("Alice is the release manager", "Bob is the release manager", "who manages releases?"),
        ("We use npm for packages", "We use pnpm for packages", "package manager"),
        ("The default branch is master", "The default branch is main", "default branch"),
    ],
)
def test_a_changed_fact_comes_first_and_shows_as_a_conflict(mind, older, newer, query):
    old, new = mind.add(older), mind.add(newer)
    assert mind.ids(query) == [new, old]
    assert mind.conflicts() == [(new, old)]


@pytest.mark.parametrize(
    "facts",
    [
        ("The API uses port 8080", "The database uses port 5432"),
        ("The web app uses React", "The web app uses TypeScript"),
        ("Released v1.2.0", "Released v1.3.0"),
        ("Fixed bug #100", "Fixed bug #101"),
        ("The API is fast", "The API is public"),
        ("We use port 8080 for the API", "We use port 5432 for the database"),
        ("We use Redis", "We switched to Slack"),
        ("The printer is on floor 2", "The printer needs A4"),
        ("Ada prefers tabs", "Bo prefers spaces"),
        ("We use Python 3.11", "We use ruff for linting"),
    ],
)
def test_facts_about_different_things_do_not_conflict(mind, facts):
    for fact in facts:
        mind.add(fact)
    assert mind.conflicts() == []


def test_an_import_is_linked_afterwards_by_the_time_of_its_lines(mind):
    mind.import_(
        {"id": "new", "text": "We moved to port 9090", "time": {"seconds": 2000}},
        {"id": "old", "text": "We use port 8080", "time": {"seconds": 1000}},
    )
    assert mind.overview().unlinked == 2
    assert mind.conflicts() == [("new", "old")]


@pytest.mark.parametrize(("resolution", "told"), [("ACCEPT", [1]), ("KEEP", [0]), ("DISMISS", [0, 1])])
def test_settling_a_conflict_decides_what_a_capsule_tells(mind, resolution, told):
    pair = mind.add("We use port 8080"), mind.add("We moved to port 9090")
    mind.store.resolve(pb.ResolveConflictRequest(id=pair[0], resolution=f"RESOLUTION_{resolution}"))
    assert mind.conflicts() == []
    assert set(mind.capsule("which port do we use?").ids) == {pair[index] for index in told}


@pytest.mark.parametrize("resolution", ["ACCEPT", "KEEP", "DISMISS"])
def test_reopening_a_conflict_leaves_both_memories_as_they_were(mind, resolution):
    older, newer = mind.add("We use port 8080"), mind.add("We moved to port 9090")
    before = mind.everything()
    reopen = pb.ResolveConflictRequest(id=newer, other=older, resolution="RESOLUTION_REOPEN")
    with pytest.raises(InputError, match="no settled conflict"):
        mind.store.resolve(reopen)
    mind.store.resolve(pb.ResolveConflictRequest(id=newer, resolution=f"RESOLUTION_{resolution}"))
    mind.store.resolve(reopen)
    assert (mind.conflicts(), mind.everything()) == ([(newer, older)], before)


def test_a_superseded_fact_starts_no_new_conflict(mind):
    mind.add("We use port 8080")
    second = mind.add("We moved to port 9090")
    mind.store.resolve(pb.ResolveConflictRequest(id=second, resolution="RESOLUTION_ACCEPT"))
    third = mind.add("We moved to port 7070")
    assert mind.conflicts() == [(third, second)]


def test_an_imported_repeat_becomes_the_newer_side(mind):
    for seconds, port in enumerate((8080, 9090, 8080), 1):
        mind.import_({"text": f"We use port {port}", "time": {"seconds": seconds}})
        mind.catch_up()
    assert [mind.get(each).text[-4:] for each in mind.conflicts()[0]] == ["8080", "9090"]


def test_saying_the_old_fact_again_makes_it_the_newer(mind):
    first, second = mind.add("We use port 8080"), mind.add("We moved to port 9090")
    mind.add("We use port 8080")
    assert mind.conflicts() == [(first, second)]


@pytest.mark.parametrize(
    ("older", "newer", "relation"),
    [
        ("The billing service is written in Go", "Checkout depends on the billing service", "DEPENDS_ON"),
        ("Tests run in parallel", "Tests run in parallel on the release branch", "EXTENDS"),
    ],
)
def test_links_are_inferred_on_write(mind, older, newer, relation):
    old, new = mind.add(older), mind.add(newer)
    assert list(mind.explore("NEIGHBOURS", old).edges) == [
        pb.Edge(source=new, relation=Relation.Value(f"RELATION_{relation}"), target=old)
    ]


@pytest.mark.parametrize("shards", [1, 3])
def test_paths_impact_and_cycles(mind, shards):
    mind.migrate(shards=shards)
    mind.import_(*({"id": name, "text": name, "kind": "KIND_KNOWLEDGE"} for name in "abcdez"))
    for link in ("b DEPENDS_ON a", "c DEPENDS_ON b", "c CAUSED d", "e RELATES_TO d"):
        mind.link(*link.split())

    def reached(*question):
        return "".join(memory.id for memory in mind.explore(*question).memories)

    assert (reached("IMPACT", "a"), reached("IMPACT", "d")) == ("abcd", "d")
    assert (reached("PATH", "e", "b"), reached("PATH", "a", "z")) == ("edcb", "")
    assert reached("CYCLES") == ""
    mind.link("a", "DEPENDS_ON", "c")
    assert sorted(reached("CYCLES")) == ["a", "b", "c"]
