import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.client.peer_copy import copy_for_peer
from genesis_cluster.client.upload import freeze
from genesis_cluster.config import Settings
from genesis_cluster.core.planning.peer_patch import with_secrets_restored
from genesis_cluster.core.workspace.change import ChangeRequest
from genesis_cluster.core.workspace.snapshot import take_snapshot
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError
from genesis_cluster.v1.workspace_pb2 import Changes, FileState
from tests.instance import FIX, PYTEST, shapes, write
from tests.memories import GITHUB_TOKEN


@pytest.fixture
def repo(tmp_path):
    return shapes(tmp_path / "my shop")


def copied(repo, patch=None, test=PYTEST, targets=(), **settings):
    request = ChangeRequest(patch.encode()) if patch else None
    upload = freeze(Home(repo.with_name("home")), Settings(**settings), repo, test, None, request=request)
    return copy_for_peer(upload, targets)


def contents(copy):
    snapshots = (copy.base, copy.kit, *([copy.head] if copy.head else []))
    return {file.path: copy.read(file.digest).decode() for each in snapshots for file in each.files}


def test_no_secret_and_no_folder_of_this_machine_is_in_what_a_peer_gets(repo, monkeypatch):
    secrets = {
        name: f"{name}0a1b2c3d4e5f" for name in ("dotenv", "ignored", "passed", "model", "mounted", "npm")
    }
    monkeypatch.setenv("SHOP_TOKEN", secrets["passed"])
    monkeypatch.setenv("OPENAI_API_KEY", secrets["model"])
    files = {
        ".gitignore": ".env.local\nconf/\nnode_modules/\n",
        ".env": f"DEBUG=true\nAPI_KEY={secrets['dotenv']}\n",
        ".env.local": f"DB_PASSWORD={secrets['ignored']}\n",
        "conf/secrets.yaml": f"key: {secrets['mounted']}\n",
        "conf/built.js": f"const key = '{secrets['ignored']}'",
        "node_modules/tool/.npmrc": f"_authToken={secrets['npm']}\n",
        "node_modules/tool/index.js": "module.exports = 1",
        "settings.py": f"A = '{secrets['dotenv']}'\nB = '{secrets['passed']}'\nC = '{secrets['model']}'\n"
        f"token = '{GITHUB_TOKEN}'\n",
    }
    write(repo, files)
    (repo / "outside").symlink_to(repo.parent)
    (repo / "inside").symlink_to("shapes.py")
    copy = copied(repo, FIX, f"{PYTEST} '{repo}/shapes.py'", pass_variables=["SHOP_TOKEN"], mounts=["conf"])

    sent = contents(copy)
    everything = f"{sent} {copy.workspace}"
    assert not [each for each in (*secrets.values(), GITHUB_TOKEN, str(repo.parent)) if each in everything]
    assert sent[".env"] == "DEBUG=true\nAPI_KEY=REDACTED\n"
    assert {"inside", "root/conf/built.js", "root/node_modules/tool/index.js"} <= sent.keys()
    environment = copy.workspace.environment
    assert (
        environment.test_command == f"python -m {PYTEST.partition(' -m ')[2]} '{environment.root}/shapes.py'"
    )
    assert environment.withheld_variables == ["SHOP_TOKEN"]
    assert {".env", "settings.py", "outside", "conf/secrets.yaml", "$SHOP_TOKEN"} <= set(copy.withheld)
    assert secrets["ignored"] not in copy.redact(f"the login fails with {secrets['ignored']}")


def test_a_peer_gets_no_secret_that_a_model_would_not_be_shown(repo):
    key, jwt = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmVk"
    secrets = ["for-the-2-tests", "s3cr3tpw", "a1b2c3d4e5f6g7", "Zq8Lx2Vb9Nw4Kt7Rj3Hs6Pd", jwt, key]
    source = f"""
        LOGIN = dict(password="{secrets[0]}")
        URL = "postgres://ann:{secrets[1]}@db/shop"
        HEADER = "Authorization: Bearer {secrets[2]}"
        OTHERS = ["{secrets[3]}", "{jwt}"]
        KEY = ("-----BEGIN PRIVATE KEY-----\\n"
            "{key}\\n"
            "-----END PRIVATE KEY-----")
    """
    write(repo, {"settings.py": source, "login.py": f"GIVEN = '{secrets[0]}'\n"})
    (repo / "shop.db").write_bytes(f"SQLite\0\1{GITHUB_TOKEN}\0".encode())
    copy = copied(repo)
    sent, defined = contents(copy), {}
    assert not [each for each in (*secrets, GITHUB_TOKEN) if each in str(sent)]
    assert copy.withheld == ["login.py", "settings.py", "shop.db"]
    exec(sent["settings.py"] + sent["login.py"], defined)
    assert defined["GIVEN"] == defined["LOGIN"]["password"]
    assert copied(repo).workspace == copy.workspace


def test_the_projects_secrets_are_also_taken_out_of_its_installed_packages(repo):
    key, own = "k0a1b2c3d4e5f6", "login(password='for-the-tests')\n"
    files = {
        ".gitignore": "node_modules/\n",
        ".env": f"API_KEY={key}\nAUTH=express.middleware\n",
        "login.js": own,
        "node_modules/shop/login.js": own,
        "node_modules/.cache/built.js": f"/* built */ {own}",
        "node_modules/generated/client.js": f"connect('{key}')",
        "node_modules/public/index.js": "use('express.middleware', {password: 'its-own-example'})",
    }
    sent = contents(copied(write(repo, files)))
    assert key not in str(sent) and "for-the-tests" not in str(sent)
    assert sent["root/node_modules/public/index.js"] == files["node_modules/public/index.js"]


def test_a_patch_to_the_copy_keeps_the_real_secrets_and_cannot_spread_them(repo):
    line = "connect(password='for-the-tests', secret='a1b2c3d4e5', timeout={})\n"
    copy = copied(write(repo, {"db.py": line.format(0)}))
    real, shown = Tree(repo, take_snapshot(repo)), contents(copy)["db.py"].encode()

    def restored(path, before, after):
        states = [FileState(path=path, content=each, absent=not each) for each in (before, after)]
        return with_secrets_restored(Changes(before=states[:1], after=states[1:]), real)

    changes = restored("db.py", shown, shown.replace(b"timeout=0", b"timeout=5"))
    assert changes.before[0].content.decode() == line.format(0)
    assert changes.after[0].content.decode() == line.format(5)
    for path, before in (("new.py", b""), ("db.py", b"not what the file holds")):
        with pytest.raises(InputError, match="copies a secret"):
            restored(path, before, shown)


def test_a_change_that_the_peer_would_not_see_whole_is_refused(repo):
    write(repo, {".env": "API_KEY=swordfish123\n"})
    with pytest.raises(InputError, match=r"change to \.env cannot be sent"):
        copied(
            repo, FIX + "--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-API_KEY=swordfish123\n+API_KEY=marlin456789\n"
        )


def test_a_command_with_a_secret_is_refused(repo):
    with pytest.raises(InputError, match="holds a secret") as raised:
        copied(repo, test=f"GITHUB_TOKEN={GITHUB_TOKEN} {PYTEST}")
    assert GITHUB_TOKEN not in raised.value.message
    with pytest.raises(InputError, match="a target holds a secret"):
        copied(repo, targets=[f"test_login[{GITHUB_TOKEN}]"])
