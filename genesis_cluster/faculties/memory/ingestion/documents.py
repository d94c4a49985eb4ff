"""Reads files, folders and web pages as passages for the knowledge base."""

import io
import logging
import mimetypes
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from urllib.parse import urldefrag

from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.base.secrets.secret_files import is_secret_file
from genesis_cluster.core.workspace.listing import list_folder
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.memory.admission import MAX_BATCH
from genesis_cluster.faculties.memory.ingestion.passages import Passage, passages_of
from genesis_cluster.faculties.memory.listings import hashed
from genesis_cluster.v1.memory_pb2 import Kind, Memory

MAX_BYTES = 100 * 10**6
MAX_TEXT_BYTES = 10 * 10**6
MAX_FOLDER_FILES = 20_000
FETCH_SECONDS = 30
MARKDOWN = (".md", ".markdown", ".mdx")
# Not `mimetypes`, for which a TypeScript file is a video.
SPEECH = (".wav", ".mp3", ".m4a", ".aac", ".flac", ".ogg", ".opus", ".mp4", ".mkv", ".mov", ".webm", ".avi")


def files_in(folder: Path) -> list[Path]:
    """As in a snapshot: without what git ignores. Hidden files, lock files and links are left out too."""
    files = []
    for entry in list_folder(folder):
        path = folder / entry.path
        hidden = any(part.startswith(".") for part in Path(entry.path).parts)
        if entry.kept and not (hidden or path.is_symlink() or path.name.endswith((".lock", "-lock.json"))):
            files.append(path)
        if len(files) > MAX_FOLDER_FILES:
            raise _unreadable(folder, f"holds over {MAX_FOLDER_FILES:,} files", "Name its parts one by one.")
    return sorted(files)


def read_file(path: Path, title: str, speech_model: str, notify: Callable[[str], None]) -> list[Passage]:
    if not path.is_file():
        raise _unreadable(path, "is not a file" if path.exists() else "does not exist", "Check the path.")
    if is_secret_file(str(path)):
        raise _unreadable(path, "is a file for secrets", "Remember where they are kept, not what they are.")
    suffix = path.suffix.lower()
    if suffix in SPEECH:
        from genesis_cluster.faculties.memory.ingestion.speech import transcribe

        return _limited(str(path), transcribe(path, title, speech_model, notify))
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise _unreadable(path, f"cannot be read ({error.strerror})", "Check its permissions.") from None
    media = "text/markdown" if suffix in MARKDOWN else mimetypes.guess_type(f"file{suffix}")[0] or ""
    return read_content(content, media, str(path), title)


def read_page(url: str) -> list[Passage]:
    import httpx2

    content = bytearray()
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=FETCH_SECONDS) as response:
            for chunk in response.raise_for_status().iter_bytes():
                content += chunk
                if len(content) > MAX_BYTES:
                    break
    except httpx2.HTTPStatusError as error:
        raise _unreadable(url, f"answered {error.response.status_code}", "Check the address.") from None
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, UnicodeError):
        raise _unreadable(url, "is not a web address", "Write it as in https://host/page.") from None
    except httpx2.HTTPError as error:
        raise EnvironmentFault(
            "page_unreachable",
            f"{redact(url)} cannot be fetched ({type(error).__name__})\nCheck the network.",
        ) from None
    media = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    return read_content(bytes(content), media, url, response.url.path.rstrip("/").rpartition("/")[2])


def source_of(url: str) -> str:
    return urldefrag(url).url


def as_memories(source: str, passages: Sequence[Passage], tags: Sequence[str]) -> list[Memory]:
    """A passage's id follows from its text, so one that has not changed is not embedded again."""
    seen, memories, thread = Counter[str](), [], f"document-{hashed(source).hex()[:12]}"
    for passage in passages:
        seen[passage.text] += 1
        memory_id = hashed(f"{source}\n{passage.text}\n{seen[passage.text]}").hex()[:12]
        memory = Memory(id=memory_id, text=passage.text, place=passage.place, source=source, tags=tags)
        memory.kind, memory.thread = Kind.KIND_KNOWLEDGE, thread
        memories.append(memory)
    return memories


def read_content(content: bytes, media: str, source: str, title: str) -> list[Passage]:
    """Secrets are taken out before the text is cut, since a cut could hide one."""
    is_pdf = content.startswith(b"%PDF-") or media == "application/pdf"
    if len(content) > (limit := MAX_BYTES if is_pdf else MAX_TEXT_BYTES):
        raise _unreadable(source, f"is over {limit // 10**6} MB", "Split it.")
    if is_pdf:
        return _limited(source, _pdf(content, source, title))
    if media in ("text/html", "application/xhtml+xml"):
        return _limited(source, _html(content, source, title))
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise _unreadable(source, "is not UTF-8 text", "Save it as UTF-8 text, HTML or PDF.")
    passages = passages_of(redact(text, keep_lines=True), title, markdown=media == "text/markdown")
    return _limited(source, passages)


def _limited(source: str, passages: Iterable[Passage]) -> list[Passage]:
    if len(kept := list(islice(passages, MAX_BATCH + 1))) > MAX_BATCH:
        raise _unreadable(source, f"makes over {MAX_BATCH:,} passages", "Split it.")
    return kept


def _pdf(content: bytes, source: str, title: str) -> Iterator[Passage]:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        pages = [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(content)).pages]
    except pypdf.errors.FileNotDecryptedError:
        raise _unreadable(source, "is locked with a password", "Save a copy without one.") from None
    except Exception as error:  # A damaged file can raise nearly anything.
        raise _unreadable(source, f"is not a sound PDF ({error!s:.100})", "Export it again.") from None
    if not any(map(str.strip, pages)):
        raise _unreadable(source, "has no text, as with a scan", "Run it through OCR first.")
    for number, text in enumerate(pages, 1):
        for passage in passages_of(redact(text.encode(errors="replace").decode()), title):
            yield Passage(passage.text, f"page {number}")


def _html(content: bytes, source: str, title: str) -> Iterator[Passage]:
    # One of its imports warns that SOCKS proxies are not supported.
    with warnings.catch_warnings(action="ignore"):
        import trafilatura

    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    text = trafilatura.extract(content, output_format="markdown", favor_recall=True)
    if not text:
        raise _unreadable(source, "has no text without its scripts", "Save the page from a browser.")
    return (Passage(passage.text, "") for passage in passages_of(redact(text), title, markdown=True))


def _unreadable(source: object, problem: str, advice: str) -> InputError:
    return InputError("unreadable_source", f"{redact(str(source))} {problem}\n{advice}")
