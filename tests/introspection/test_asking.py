"""From a question to its answer."""

import pytest

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.introspection import ask, read_graph
from genesis_cluster.faculties.introspection.questions import Question, parse_question
from tests.instance import Instance, write

SHOP = {
    "shop/__init__.py": "",
    "shop/cli.py": "from shop.web import cart",
    "shop/web/__init__.py": "",
    "shop/web/cart.py": "import shop.cart\ndef total():\n    from .. import tax",
    "shop/cart.py": "",
    "shop/tax.py": "import yaml, os\nclass Rate: ...",
}
WORDINGS = {
    Question(
        "dependents", ("a.b",)
    ): "What depends on a.b?|WHO IMPORTS a.b|which modules use a.b|dependents of a.b"
    "|show me everything that depends on a.b|what breaks if I change a.b|what is using a.b|where is a.b used"
    "|what would break if I removed a.b|what happens if we delete a.b|impact of changing a.b|who calls a.b"
    "|how many modules depend on a.b",
    Question(
        "dependencies", ("a.b",)
    ): "what does a.b depend on?|What are the dependencies of a.b|imports of a.b"
    "|what a.b imports|a.b's dependencies|which modules does a.b import directly",
    Question("chain", ("a", "b")): "the chain from a to b|What's the import path between a and b?|a -> b"
    "|does a depend on b|how does a reach b|show me the dependency chain from a to b"
    "|how are a and b connected|how is a related to b",
    Question("cycles", ("a", "b")): "is there a cycle between a and b",
    Question("cycles", ()): "cycles|Are there any circular imports?|find import cycles in this project"
    "|does Genesis have any circular dependencies|which modules import each other"
    "|how many cycles are there|is the import graph acyclic",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return read_graph(write(tmp_path_factory.mktemp("é shop"), SHOP))


@pytest.mark.parametrize(("meaning", "wordings"), WORDINGS.items())
def test_the_usual_wordings_are_understood(meaning, wordings):
    assert {each: parse_question(each) for each in wordings.split("|")} == dict.fromkeys(
        wordings.split("|"), meaning
    )


@pytest.mark.parametrize(
    "name", ["shop.tax", "TAX", "the `tax` module", "./shop/tax.py", "tax.py", "{}/shop/tax.py"]
)
def test_a_module_goes_by_its_name_its_path_or_their_ends(shop, name):
    answer = ask(f"what depends on {name.format(shop.root)}?", shop)
    assert (answer.facts["direct"], answer.facts["indirect"]) == (["shop.web.cart"], ["shop.cli"])
    assert "shop/web/cart.py:3, inside a function" in answer.text


def test_a_package_stands_for_all_that_is_in_it(shop):
    assert ask("what does web depend on", shop).facts["direct"] == ["shop.cart", "shop.tax"]
    assert ask("what does shop depend on", shop).facts["libraries"] == ["yaml"]


def test_a_name_that_fits_several_says_what_was_taken(shop):
    assert "as the module shop.cart. It also fits shop.web.cart" in ask("who uses cart", shop).text
    assert ask("chain from cart to tax", shop).facts["chain"] == ["shop.web.cart", "shop.tax"]


@pytest.mark.parametrize(
    ("name", "taken"),
    [("Rate", "module shop.tax"), ("the Rate class", "module shop.tax"), ("os.path", "library os")],
)
def test_a_class_or_a_librarys_part_stands_for_the_whole(shop, name, taken):
    assert f"as the whole {taken}." in ask(f"what depends on {name}", shop).text


def test_a_chain_reaches_libraries_and_has_a_direction(shop):
    assert ask("cli -> yaml", shop).facts["chain"] == ["shop.cli", "shop.web.cart", "shop.tax", "yaml"]
    facts = ask("tax -> cli", shop).facts
    assert (facts["chain"], facts["reverse_chain"]) == ([], ["shop.cli", "shop.web.cart", "shop.tax"])


@pytest.mark.parametrize(
    ("question", "advice"),
    [
        ("who uses taxx", "Near names: shop.tax"),
        ("who uses the tax rules", "Near names: shop.tax"),
        ("what depends on", "the chain from X to Y"),
        ("hello", "the chain from X to Y"),
        ("deps of yaml", "a library"),
    ],
)
def test_a_question_without_an_answer_gets_advice(shop, question, advice):
    with pytest.raises(InputError, match=advice):
        ask(question, shop)


@pytest.mark.parametrize(
    ("source", "when", "effect"),
    [
        ("from a import x", "import_time", "can fail"),
        ("import a", "import_time", "works while"),
        ("def f():\n    from a import x", "function", "harmless"),
        ("if TYPE_CHECKING:\n    from a import x", "type_checking", "harmless"),
    ],
)
def test_a_cycle_says_whether_it_bites(tmp_path, source, when, effect):
    answer = ask("cycles", write(tmp_path, {"a.py": "import b", "b.py": source, "c.py": "import a"}))
    assert [(each["modules"], each["when"]) for each in answer.facts["cycles"]] == [(["a", "b"], when)]
    assert effect in answer.text
    assert [len(ask(f"cycles between a and {y}", tmp_path).facts["cycles"]) for y in "bc"] == [1, 0]


def test_a_package_that_runs_on_the_way_closes_a_cycle(tmp_path):
    write(tmp_path, {"a.py": "import p.m", "p/__init__.py": "from a import x\nfrom . import m", "p/m.py": ""})
    assert [each["modules"] for each in ask("cycles", tmp_path).facts["cycles"]] == [["a", "p"]]


def test_a_ring_deeper_than_the_stack_is_followed(tmp_path):
    graph = read_graph(write(tmp_path, {f"m{n}.py": f"import m{(n + 1) % 1200}" for n in range(1200)}))
    assert len(ask("m0 -> m1199", graph).facts["chain"]) == 1200
    assert len(ask("cycles", graph).facts["cycles"][0]["loop"]) == 1200


def test_the_commands_need_no_node(shop, tmp_path):
    genesis = Instance(tmp_path / "home")
    assert genesis.json("self", "ask", "who", "uses", "web", "--repo", shop.root)["direct"] == ["shop.cli"]
    assert "yaml (1)" in genesis.run("self", "profile", "--repo", shop.root).stdout
    assert not genesis.home.exists()
