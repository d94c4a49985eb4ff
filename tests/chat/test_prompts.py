from itertools import pairwise

import pytest

from genesis_cluster.base.token_counts import prompt_tokens
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.chat.citations import keep_citations, unfounded_places
from genesis_cluster.faculties.chat.prompting import draft
from genesis_cluster.faculties.chat.repository import Repository
from genesis_cluster.frontends.cli.chat.turns import Typewriter
from genesis_cluster.v1.chat_pb2 import ChatSource, ChatTurn
from tests.instance import write
from tests.memories import GITHUB_TOKEN

EARLIER = [ChatTurn(message=f"question {n}", answer=f"answer {n} [S1] " + "word " * 30) for n in range(60)]
SOURCES = [ChatSource(label=f"S{n}", reference=f"f{n}.py:1", text="line of code\n" * 40) for n in range(1, 9)]


@pytest.mark.parametrize("context", [512, 1024, 4096])
@pytest.mark.parametrize("words", [1, 120, 250])
def test_a_prompt_fits_keeps_the_whole_message_and_says_what_it_left_out(context, words):
    message = "why " * words
    drafted = draft(message, "", SOURCES, EARLIER, "I am well. " * 10, context)
    assert prompt_tokens(drafted.prompt) + drafted.prompt.max_output_tokens <= context
    assert drafted.prompt.turns[-1].text.endswith(message)
    assert drafted.sources == SOURCES[: len(drafted.sources)]
    assert f"{60 - (len(drafted.prompt.turns) - 2) // 2} earlier turns" in drafted.left_out


def test_a_message_that_cannot_fit_is_refused_and_not_cut():
    with pytest.raises(InputError, match="too long for the model's context"):
        draft("why " * 500, "", [], [], "", 512)


def test_the_prefix_seldom_moves_whatever_the_sources():
    prompts = [draft("why", "", SOURCES[: n % 9], EARLIER[:n], "I am well.", 4096).prompt for n in range(61)]
    prefixes = [prompt.turns[:-1] for prompt in prompts]
    assert sum(after[: len(before)] != before for before, after in pairwise(prefixes)) <= 4
    assert prefixes[-1][-1].text.startswith("answer 59 word")


def test_code_and_addresses_are_not_taken_for_citations():
    text = "Use `row[S7]` or xs[0]:\n```\ngrid[S8]\n```\nas in [S9] and [S1; S9]"
    assert keep_citations(text, {"S1"}) == "Use `row[S7]` or xs[0]:\n```\ngrid[S8]\n```\nas in and [S1]"
    assert unfounded_places("a.py:3, b/c.py:4, example.com:80, http://x.y:1", ["[S1] a.py:1"]) == ["b/c.py:4"]


def test_an_answer_is_printed_once_and_cannot_drive_the_terminal(capsys):
    typewriter = Typewriter()
    for answer in ("One", "One \x1b]0;two", "", "One"):
        typewriter.show(ChatTurn(answer=answer))
    typewriter.show(ChatTurn(answer="One \x1b]0;two three", done=True))
    assert capsys.readouterr().out == "One \\x1b]0;two three\n"


def test_an_answer_that_began_again_is_marked(capsys):
    typewriter = Typewriter()
    typewriter.show(ChatTurn(answer="Yes"))
    typewriter.show(ChatTurn(answer="No", done=True))
    printed = capsys.readouterr()
    assert (printed.out, "withdrawn" in printed.err) == ("Yes\nNo\n", True)


def test_the_repository_gives_current_passages_by_line_and_keeps_back_what_is_private(tmp_path):
    filler = "def other():\n" + "    step = 1\n" * 60
    postage = f"def postage(grams):\n    token = '{GITHUB_TOKEN}'\n"
    private = dict.fromkeys((".env", "secrets.yml", "ignored.txt", "home/token", "../outside"), "postage")
    root = write(
        tmp_path / "repo", {"a/ship.py": f"{filler}\n{postage}", ".gitignore": "ignored.txt", **private}
    )
    write(root, {"data.bin": b"postage\0"})
    (root / "link").symlink_to(tmp_path / "outside")
    repository = Repository(root, root / "home", print)

    [found] = repository.search("How is postage computed?")
    assert found.reference == "a/ship.py:63"
    assert found.text.startswith("def postage")
    assert GITHUB_TOKEN not in found.text
    assert repository.search("¿Qué hace aquí exactamente la función postage?") == [found]
    assert not repository.search("Who painted Guernica?")

    write(root, {"a/ship.py": filler, "post.py": "\n\ndef postage(): ..."})
    assert [each.reference for each in repository.search("postage")] == ["post.py:3"]


def test_a_passage_does_not_spell_out_a_password_from_an_ignored_file(tmp_path):
    files = {".gitignore": ".env", ".env": "DB_PASSWORD=swordfish\nPORT=5432\n"}
    root = write(tmp_path, files | {"db.py": "def connect():\n    return login('ada', 'swordfish', 5432)\n"})
    [found] = Repository(root, root / "home", print).search("connect")
    assert "login('ada', '[redacted value of DB_PASSWORD]', 5432)" in found.text
