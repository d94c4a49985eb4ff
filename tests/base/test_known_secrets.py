import ast
import base64
import json
from urllib.parse import quote

import pytest

from genesis_cluster.base.secrets.known_secrets import KnownSecrets, assignments
from genesis_cluster.base.secrets.placeholders import mask, secrets_in_code
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.base.secrets.secret_files import is_secret_file, without_secret_files
from genesis_cluster.core.workspace.project_secrets import secrets_in_folder
from tests.base.test_privacy import KEY, RANDOM

VALUE = "correct horse & battery"


def masked(text, key=b"key"):
    return mask(text, secrets_in_code(text), key)


def test_secret_files_are_known_by_their_names():
    secret = """.env a/.env.local prod.env .envrc id_ed25519 tls/server.pem example.com.key .netrc .npmrc
        .pypirc .aws/credentials .kube/config config/secrets.yml service-account.json prod.tfvars
        secrets/db_password .git-credentials cert-key.pem"""
    ordinary = """.env.example .env.local.sample example.env env.py .env.d.ts id_rsa.pub cacert.pem keys.py
        secrets.py credentials.go secrets/README secrets/vault.py environment.yml secrets.example.yml"""
    assert [path for path in secret.split() if not is_secret_file(path)] == []
    assert [path for path in ordinary.split() if is_secret_file(path)] == []


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (f'export PHRASE="{VALUE}" # ours\r\n', VALUE),
        (f"PHRASE={VALUE} # ours", VALUE),
        ("# OLD='swordfish'", "swordfish"),
        ("PIN=4711", "4711"),
        ("DATABASE_URL=postgres://app:swordfish@db/main", "swordfish"),
        ('KEY="first line\nc2Vjb25kbGluZQ="', "c2Vjb25kbGluZQ="),
        ("machine example.com login me password swordfish", "swordfish"),
        ("db:5432:*:app:swordfish", "swordfish"),
        ("//registry.example.com/:_authToken=swordfish", "swordfish"),
        ("[default]\naws_secret_access_key = swordfish", "swordfish"),
        ("users:\n- token: swordfish", "swordfish"),
        (json.dumps({"a": [{"b": VALUE}]}), VALUE),
        (KEY, f"{RANDOM}=="),
    ],
)
def test_a_value_is_hidden_whatever_it_looks_like(content, value):
    hidden = KnownSecrets(assignments(content)).redact(f"got <{value}>")
    assert hidden.startswith("got <[redacted value of ") and hidden.endswith("]>")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_gives_its_values(tmp_path, encoding):
    (tmp_path / ".env").write_bytes(f"PHRASE={VALUE}\r\n".encode(encoding))
    assert secrets_in_folder(tmp_path, []).redact(VALUE) == "[redacted value of PHRASE]"


def test_a_value_is_hidden_as_programs_print_it():
    known, mark = KnownSecrets(assignments(f"PHRASE={VALUE}")), "[redacted value of PHRASE]"
    assert known.redact(f"{quote(VALUE)} {VALUE.encode().hex()}") == f"{mark} {mark}"
    assert known.redact(f"assert '{VALUE[:9]}...{VALUE[-8:]}' == 1") == f"assert '{mark}...{mark}' == 1"
    assert all(
        mark in known.redact(base64.b64encode(f"{'x' * n}{VALUE}".encode()).decode()) for n in range(3)
    )
    assert known.redact("that is correct here") == "that is correct here"


def test_switches_are_left_alone_and_plain_settings_stay_in_code():
    known = KnownSecrets(assignments("DEBUG=true\nPORT=8000\nDB_PASSWORD=postgres\nTHEME=midnight\nPIN=4711"))
    text = "true 8000 postgres 147110"
    assert known.redact(text) == text
    assert (known.in_code("midnight"), len(known.in_code("4711"))) == ([], 1)


@pytest.mark.parametrize(
    "code",
    [
        f'KEY = """{KEY}"""\n',
        f"KEY = {KEY!r}\n",
        "KEY = (\n" + "".join(f"    {line!r}\n" for line in KEY.splitlines(True)) + ")\n",
        f'client = Client("{RANDOM}")\n',
        f"settings = dict(API_KEY={RANDOM})\n",
    ],
)
def test_masked_code_keeps_its_lines_and_syntax_and_can_be_restored(code):
    shown, values = masked(code)
    assert RANDOM not in shown and shown.count("\n") == code.count("\n") and ast.parse(shown)
    assert masked(shown)[0] == shown == masked(code)[0] != masked(code, b"other")[0]
    assert all(redact(f'token = "{name}"') == f'token = "{name}"' for name in values)
    for name, value in values.items():
        shown = shown.replace(name, value)
    assert shown == code


def test_hashes_and_fixtures_are_shown():
    fixtures = [
        b"The quick brown fox jumps over it",
        b"\x89PNG\r\n\x1a\n" + RANDOM.encode(),
        bytes(range(256)),
    ]
    code = repr([*map(base64.b64encode, fixtures), "9fceb02d0ae598e95dc970b74767f19372d61af8"])
    assert masked(code) == (code, {})


@pytest.mark.parametrize("heading", ["", "diff --git a/{0} b/{0}\nnew file mode 100644\n"])
def test_a_diff_is_shown_without_the_lines_of_secret_files(heading):
    section = heading + "--- /dev/null\n+++ b/{0}\n@@ -0,0 +1 @@\n+{1}\n"
    first, last = section.format("a.py", "a = 1"), section.format("z.py", "z = 1")
    shown = without_secret_files(first + section.format("my app/.env", "A=swordfish") + last)
    assert shown.startswith(first) and shown.endswith(last) and ".env" in shown and "swordfish" not in shown
