"""Splits a mailbox or the output of `git log -p` into the diffs of its commits."""

import email
import re

from genesis_cluster.core.workspace.diffs.refusals import bad_patch
from genesis_cluster.core.workspace.diffs.text import with_line_feeds

_MAIL_START = re.compile(rb"^From \S+ +\w{3} \w{3} [ \d]\d \d\d:\d\d.*\n(?=[\w-]+:)", re.MULTILINE)
_HEADERS = re.compile(rb"(?:[\w-]+:.*\n(?:[ \t].*\n)*+)++\r?\n")
_LOG_ENTRY = re.compile(rb"^commit [0-9a-f]{7,64}\b.*\n", re.MULTILINE)
_COVER_SUBJECT = re.compile(r"\[[^]]*\b0+/\d+\]")
_DIFFSTAT = re.compile(rb"^ [^|\n]+\|.*\n \d+ files? changed.*\n", re.MULTILINE)
_MESSAGE_END = re.compile(rb"^(?:---\s|diff -|Index: )", re.MULTILINE)
_FILE_HEADER = re.compile(rb"^(?:diff --git |--- .*\n\+\+\+ )", re.MULTILINE)


def commit_diffs(patch: bytes) -> list[bytes]:
    """In the patch's order. Text in neither form is one diff."""
    diffs: list[bytes] = []
    for part in _MAIL_START.split(patch):
        headers = _HEADERS.match(part)
        if headers and re.search(rb"(?im)^subject:", headers[0]):
            diffs.append(_mailed_diff(headers[0], part[headers.end() :]))
        else:
            diffs += _LOG_ENTRY.split(part)
    return diffs


def _mailed_diff(head: bytes, body: bytes) -> bytes:
    headers = email.message_from_bytes(head)
    subject = " ".join(str(headers["subject"]).split())[:100]
    encoding = str(headers["content-transfer-encoding"]).strip().lower()
    if encoding in ("base64", "quoted-printable") or headers.get_content_maintype() == "multipart":
        body = _decoded(head + body, subject)
    elif str(headers.get_param("format")).lower() == "flowed":
        raise bad_patch(
            f"was wrapped by a mail program (format=flowed) in {subject!r}",
            "Ask for the file that `git format-patch` wrote, as an attachment.",
        )
    # A cover letter may show how the series differs from its last version.
    if _COVER_SUBJECT.search(subject) and b"\n---\n" not in b"\n" + body:
        return b""
    start = max((stat.end() for stat in _DIFFSTAT.finditer(body)), default=0)
    if _FILE_HEADER.search(body, 0, start):
        raise bad_patch(
            f"quotes a diff in the message of {subject!r}, which `git am` would apply too",
            "Indent the quotation, or give the output of `git diff --binary BASE HEAD`.",
        )
    end_of_message = _MESSAGE_END.search(body, start)
    return body[start or (end_of_message.start() if end_of_message else len(body)) :]


def _decoded(mail: bytes, subject: str) -> bytes:
    try:
        parts = list(email.message_from_bytes(mail).walk())
        contents = [part.get_payload(decode=True) for part in parts if part.get_content_subtype() != "html"]
        whole = not any(part.defects for part in parts)
    except RecursionError:
        whole = False
    if not whole:
        raise bad_patch(f"has a damaged MIME encoding in {subject!r}", "Save the mail again, unchanged.")
    return b"".join(with_line_feeds(content) for content in contents if isinstance(content, bytes))
