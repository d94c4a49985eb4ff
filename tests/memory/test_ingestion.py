import io
import shutil
import subprocess
from importlib.util import find_spec

import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from genesis_cluster.config import Settings
from genesis_cluster.core.models.hub import cached_folder
from genesis_cluster.core.models.spec import HubModel
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.ingestion import documents, speech
from genesis_cluster.faculties.memory.ingestion.fields import time_named
from genesis_cluster.faculties.memory.ingestion.lines import read_lines
from genesis_cluster.faculties.memory.ingestion.passages import PASSAGE_CHARACTERS, passages_of
from tests.instance import need, write
from tests.memories import GITHUB_TOKEN

CLEAN = '{"text": "Café", "id": "7", "time": "2024-03-15T10:00:00Z"}\n{"text": "Yes", "thread": "t"}\n'
WHISPER = Settings.model_fields["speech_model"].default


def lines(content):
    return read_lines(io.BytesIO(content.encode(errors="surrogateescape")), "notes.jsonl", print)


def read(path):
    return documents.read_file(path, path.name, WHISPER, print)


def pdf(*pages, password=None):
    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, file = PdfWriter(), io.BytesIO()
    for text in pages:
        page, content = writer.add_blank_page(600, 200), StreamObject()
        font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
        page.update(names(Resources=names(Font=names(F=font))))
        content.set_data(f"BT /F 12 Tf 20 100 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if password:
        writer.encrypt(password, algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n \n" + CLEAN.replace("\n", "\n\n").rstrip(),
        CLEAN.replace('"text"', '"Text"').replace('"7"', "7").replace('"thread"', '"id": null, "thread"'),
        CLEAN.replace("2024-03-15T10:00:00Z", "15 March 2024 11:00 +0100"),
    ],
)
def test_an_import_as_people_save_it_reads_like_a_clean_one(saved):
    assert lines(saved) == lines(CLEAN)
    assert [memory.text for memory in lines(saved)] == ["Café", "Yes"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "cut off', "not JSON"),
        ("[" * 100_000, "not JSON"),
        ('["text"]', "not a JSON object"),
        ('{"id": "1"}', "text: field required"),
        ('{"text": "caf\udce9"}', "not UTF-8"),
        ('{"text": "\\ud800"}', "half of a character|unicode"),
        ('{"text": "x", "time": "yesterday"}', "not a whole date"),
        ('{"text": "x", "time": "03/04/2024"}', "could be 04 March or 03 April"),
        ('{"text": "x", "kind": "rumour"}', "not a kind"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_line_is_named(line, cause):
    with pytest.raises(InputError, match=f"notes.jsonl, line 4: .*({cause})"):
        lines(f"{CLEAN}\n{line}\n")


def test_the_same_words_later_in_a_thread_are_another_line():
    def ids(*texts):
        return [memory.id for memory in lines("".join(f'{{"text": "{t}", "thread": "t"}}\n' for t in texts))]

    assert len({*ids("yes", "ship?", "yes"), *ids("delete?", "yes")}) == 5
    assert ids("yes", "ship?", "yes")[:2] == ids("yes", "ship?")


def test_a_heading_with_nothing_under_it_is_kept():
    text = "# Rules\n\n## Never on Fridays\n\n## Always squash\n\n## Other\nbody\n# The end"
    assert [passage.text for passage in passages_of(text, "t", markdown=True)] == [
        "t > Rules\nNever on Fridays\n\nAlways squash",
        "t > Rules > Other\nbody",
        "t\nThe end",
    ]


def test_a_date_with_a_part_missing_is_not_guessed():
    with pytest.raises(InputError):
        time_named("March 2024")


def test_markdown_is_cut_at_its_headings_and_not_at_comments_in_code(tmp_path):
    text = "# Guide\n\n## Install\nRun:\n```sh\n# as root\nmake\n```\n\n## Use\nCall it.\n"
    write(tmp_path, {"a/guide.md": text, "b/guide.md": "\ufeff" + text.replace("\n", "\r\n")})
    install, use = read(tmp_path / "a/guide.md")
    assert install.text == "guide.md > Guide > Install\nRun:\n```sh\n# as root\nmake\n```"
    assert (use.text, use.place) == ("guide.md > Guide > Use\nCall it.", "line 11")
    assert read(tmp_path / "b/guide.md") == [install, use]


@pytest.mark.parametrize("unit", ["def f(x):\n    return x\n\n", "A sentence goes on. ", "x", "word\n"])
def test_passages_fit_the_embedder_and_leave_nothing_out(unit):
    text = unit * (6000 // len(unit))
    bodies = [passage.text.removeprefix("t\n") for passage in passages_of(text, "t")]
    assert "".join("".join(bodies).split()) == "".join(text.split())
    assert max(map(len, bodies)) < 1.1 * PASSAGE_CHARACTERS


def test_a_document_of_too_many_passages_is_refused_as_it_is_read(tmp_path):
    with pytest.raises(InputError, match="over 20,000 passages"):
        read(write(tmp_path, {"a.md": "# a\nb\n# c\nd\n" * 10_001}) / "a.md")


def test_an_import_that_is_too_large_is_refused_before_its_lines_are_read(tmp_path):
    with (tmp_path / "lines").open("w+b") as file:
        file.write(b"not JSON\n")
        file.truncate(10**9 + 1)
        file.seek(0)
        with pytest.raises(InputError, match="lines is over 1 GB"):
            read_lines(file, "lines", print)


def test_a_pdf_keeps_its_page_numbers_and_loses_its_secrets(tmp_path):
    first, second = read(write(tmp_path, {"a.PDF": pdf("Valves open at 3 bar", GITHUB_TOKEN)}) / "a.PDF")
    assert (first.text, first.place) == ("a.PDF\nValves open at 3 bar", "page 1")
    assert (second.text, second.place) == ("a.PDF\n[redacted GitHub token]", "page 2")


def test_a_web_page_gives_its_text_without_its_scripts(stand_in):
    prose = "The pump must be primed before it is started, or its seals will run dry. " * 3
    page = f"<html><body><script>track()</script><article><p>{prose}</p></article></body></html>"
    server = stand_in()
    server.replies.append(lambda handler: handler.send(200, "text/html; charset=utf-8", page))
    [passage] = documents.read_page(f"{server.url}/pump")
    assert passage.text == f"pump\n{prose.strip()}"
    with pytest.raises(InputError, match="answered 404"):
        documents.read_page(stand_in().refuses(404).url)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.bin", b"\x7fELF\0\0", "not UTF-8 text"),
        ("a.pdf", b"%PDF-1.7 torn", "not a sound PDF"),
        ("a.pdf", pdf(""), "OCR"),
        ("a.pdf", pdf("x", password="p"), "password"),
    ],
    ids=["binary", "torn", "scan", "locked"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write(tmp_path, {name: content}) / name)


@pytest.mark.slow
def test_speech_is_transcribed(tmp_path):
    ready = find_spec("onnx_asr") and cached_folder(HubModel(WHISPER), speech.FILES)
    need(ready and shutil.which("espeak-ng"), f"espeak-ng and {WHISPER}")
    said = "Good morning. The meeting is on Monday."
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", tmp_path / "note.wav", said], check=True)
    [passage] = read(tmp_path / "note.wav")
    assert "morning" in passage.text.lower()
    assert passage.place == "at 0:00:00"


def test_a_file_for_secrets_is_not_ingested(tmp_path):
    with pytest.raises(InputError, match="is a file for secrets"):
        read(write(tmp_path, {"prod.env": "A=plain words"}) / "prod.env")
