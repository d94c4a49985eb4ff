"""Search by meaning across languages, the reranker, and the move from release 0.1.0's embedder."""

import pytest

from genesis_cluster.core.models.embedding import DEFAULT_EMBEDDER, FORMER_EMBEDDER
from genesis_cluster.faculties.memory import catalogue, upkeep
from genesis_cluster.faculties.memory.excerpts import excerpt
from genesis_cluster.v1 import memory_pb2 as pb
from tests.memories import Mind, default_encoder, shared_reranker

NOTES = {
    "orders": "Orders are kept in a database",
    "lunch": "Mittags essen wir im Restaurant gegenüber",
    "release": "每周二早上发布新版本",
    "printer": "Принтер стоит на втором этаже",
    "desk": "The key to the desk is with the caretaker",
}
QUERIES = {
    "주문은 어디에 저장되나요?": "orders",
    "أين يتم تخزين الطلبات؟": "orders",
    "Where do we have lunch?": "lunch",
    "昼ご飯はどこで食べますか": "lunch",
    "¿Cuándo publicamos una nueva versión?": "release",
    "什么时候更新软件": "release",
    "Où est l'imprimante ?": "printer",
    "Where is the printer?": "printer",
}


def test_a_memory_is_found_by_its_meaning_in_another_language_or_in_other_words(mind):
    mind.import_(*({"id": name, "text": text} for name, text in NOTES.items()))
    assert {query: mind.ids(query)[:1] for query in QUERIES} == {q: [name] for q, name in QUERIES.items()}


def test_the_reranker_gives_the_scores_that_its_makers_publish():
    texts = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ]
    scores = shared_reranker().score("How many people live in Berlin?", texts)
    assert scores == pytest.approx([8.61, -4.32], abs=0.4)


def test_the_reranker_orders_what_is_in_english_and_leaves_the_rest_in_place(mind, monkeypatch):
    texts = ["The printer is on the top floor", "Der Drucker steht im Keller", "We have lunch at noon"]
    mind.import_(*({"text": text} for text in texts))

    def found(favourite):
        monkeypatch.setattr(shared_reranker(), "score", lambda _, read: [99 * (t == favourite) for t in read])
        return [hit.text for hit in mind.recall("Where is the printer?", 3).hits]

    assert (found(texts[0]), found(texts[2])) == (texts, texts[::-1])


def test_a_long_text_is_judged_by_the_part_that_the_query_is_about():
    text = f"{'Nothing here. ' * 300}The vault opens at noon. {'Nor here. ' * 300}"
    assert "The vault opens at noon" in (part := excerpt(text, "when does the vault open?", 150))
    assert len(part) < 160
    assert excerpt("字" * 500 + "金库" + "字" * 500, "金库", 150).count("金库") == 1


@pytest.fixture
def earlier_home(tmp_path, monkeypatch):
    """Its embedder stands in for the former one, by giving the default's vectors backwards."""

    class Former:
        def encode(self, texts):
            return default_encoder().encode(texts)[:, ::-1]

    def either(embedder, key):
        return Former() if embedder.spec == str(FORMER_EMBEDDER) else default_encoder()

    with monkeypatch.context() as patch:
        patch.setattr(catalogue, "DEFAULT_EMBEDDER", FORMER_EMBEDDER)
        mind = Mind(tmp_path)
    mind.restart(open_encoder=either)
    mind.import_(*({"id": name, "text": text} for name, text in NOTES.items()))
    mind.prepare = lambda: mind.store.prepare_embedder(pb.PrepareEmbedderRequest())
    yield mind
    mind.store.close()


def test_a_home_with_the_former_default_keeps_it_until_the_new_one_is_there(earlier_home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(upkeep, "is_ready", lambda *_: False)
        state = earlier_home.prepare()
    assert (state.embedder.spec, state.successor.spec) == (str(FORMER_EMBEDDER), str(DEFAULT_EMBEDDER))
    assert earlier_home.ids("food")[0] == "lunch"

    state = earlier_home.prepare()
    assert state.embedder.spec == str(DEFAULT_EMBEDDER) and not state.HasField("successor")
    earlier_home.catch_up()
    overview = earlier_home.overview()
    assert (overview.migrating, overview.unembedded, sum(overview.shards)) == (False, 0, len(NOTES))
    assert earlier_home.ids("food")[0] == "lunch"


def test_the_search_that_begins_the_move_goes_by_meaning(earlier_home):
    earlier_home.prepare()
    assert earlier_home.ids("food")[:1] == ["lunch"]


def test_an_embedder_that_the_user_has_named_stays(earlier_home):
    earlier_home.migrate(embedder={"spec": str(FORMER_EMBEDDER)})
    assert earlier_home.prepare().embedder.spec == str(FORMER_EMBEDDER)
