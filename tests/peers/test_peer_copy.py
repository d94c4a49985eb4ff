import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.client.peer_copy import copy_for_peer
from genesis_cluster.client.upload import freeze
from genesis_cluster.config import Settings
from genesis_cluster.core.workspace.change import ChangeRequest
from genesis_cluster.errors import InputError
from tests.instance import FIX, PYTEST, shapes, write
from tests.memories import GITHUB_TOKEN


@pytest.fixture
def repo(tmp_path):
    return shapes(tmp_path / "my shop")


def copied(repo, patch=None, test=PYTEST, **settings):
    request = ChangeRequest(patch.encode()) if patch else None
    return copy_for_peer(
        freeze(Home(repo.with_name("home")), Settings(**settings), repo, test, None, request=request)
    )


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
        f"token = '{GITHUB_TOKEN}'\nlogin(password='for-the-tests')\n",
    }
    write(repo, files)
    (repo / "outside").symlink_to(repo.parent)
    (repo / "inside").symlink_to("shapes.py")
    copy = copied(repo, FIX, f"{PYTEST} '{repo}/shapes.py'", pass_variables=["SHOP_TOKEN"], mounts=["conf"])

    sent = contents(copy)
    everything = f"{sent} {copy.workspace}"
    assert not [each for each in (*secrets.values(), GITHUB_TOKEN, str(repo.parent)) if each in everything]
    assert (
        sent[".env"] == "DEBUG=true\nAPI_KEY=REDACTED\n" and "password='for-the-tests'" in sent["settings.py"]
    )
    assert {"inside", "root/conf/built.js", "root/node_modules/tool/index.js"} <= sent.keys()
    environment = copy.workspace.environment
    assert (
        environment.test_command == f"python -m {PYTEST.partition(' -m ')[2]} '{environment.root}/shapes.py'"
    )
    assert environment.withheld_variables == ["SHOP_TOKEN"]
    assert {".env", "settings.py", "outside", "conf/secrets.yaml", "$SHOP_TOKEN"} <= set(copy.withheld)
    assert secrets["ignored"] not in copy.redact(f"the login fails with {secrets['ignored']}")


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
