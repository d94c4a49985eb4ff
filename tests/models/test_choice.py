import subprocess
import sys

import pytest
from huggingface_hub import constants

from genesis_cluster.config import Settings
from genesis_cluster.core.models import catalogue, hub
from genesis_cluster.core.models.choice import api_keys, choose_models, key_names, parse_spec
from genesis_cluster.errors import EnvironmentFault, InputError


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def choose(dead_url):
    def choose(environ=None, **settings):
        notes = []
        return choose_models(
            Settings(**settings), {"OLLAMA_HOST": dead_url} | (environ or {}), notes.append
        ), notes

    return choose


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """The requests to a hub that has every model but Qwen's."""
    repos = []

    def list_files(model):
        repos.append(model.repo)
        if model.repo.startswith("Qwen/"):
            raise EnvironmentFault("model_unavailable", "refused\nTry later.")
        return ["m-f16.gguf", "m-q4_k_m-00001-of-00002.gguf", "m-q4_k_m-00002-of-00002.gguf"]

    def download(model, files):
        for file in files:
            (tmp_path / file).write_bytes(b"GGUF")
        return tmp_path

    monkeypatch.setattr(hub, "list_files", list_files)
    monkeypatch.setattr(hub, "download", download)
    return repos


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("None", "none"),
        ("ollama:coder:7b", "ollama:coder:7b"),
        ("embedded:https://huggingface.co/a/b/tree/main", "embedded:a/b"),
        ("embedded:https://huggingface.co/a/b/resolve/main/c.gguf?token=secret", "embedded:a/b/c.gguf"),
        ("embedded:hf.co/a/b/tree/v2", "embedded:hf.co/a/b/tree/v2"),
    ],
)
def test_a_spec_has_one_stored_form(text, stored):
    assert str(parse_spec(text)) == stored


@pytest.mark.parametrize(
    "text", ["", "gpt", "openai:", "none:x", "embedded:x y", "embedded:~\0", "embedded:https://u:secret@h/a"]
)
def test_a_bad_spec_is_the_users_error(text):
    with pytest.raises(InputError) as caught:
        parse_spec(text)
    assert "secret" not in caught.value.message


def test_vllm_takes_a_hub_id_and_nothing_that_could_pass_for_an_option():
    assert str(parse_spec("VLLM: https://huggingface.co/a/b")) == "vllm:a/b"
    with pytest.raises(InputError):
        parse_spec("vllm:--trust-remote-code")


def test_no_model_imports_no_model_library():
    code = """
import sys
from genesis_cluster.config import Settings
from genesis_cluster.core.models.choice import choose_models
assert not choose_models(Settings(model="none"), {}, print).endpoints
print({"openai", "anthropic", "numpy", "huggingface_hub", "xllamacpp", "httpx2"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_endpoint_names_its_key_and_takes_the_servers_context(stand_in, choose):
    server = stand_in().answers(200, {"data": [{"id": "m", "max_model_len": 32768}]})
    environ = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "secret\n", "OTHER": "x"}
    choice, _ = choose(environ, model="openai:m")
    assert choice.required and choice.endpoints[0].context_tokens == 32768
    assert "secret" not in str(choice)
    assert api_keys([*key_names(choice), "OTHER"], environ) == {"OPENAI_API_KEY": "secret"}


@pytest.mark.parametrize("url", ["http://u:secret@127.0.0.1", "http://127.0.0.1/?key=secret", "secret"])
def test_a_url_with_a_secret_is_refused_without_quoting_it(choose, url):
    with pytest.raises(InputError) as caught:
        choose({"OPENAI_BASE_URL": url}, model="openai:m")
    assert "secret" not in caught.value.message


def test_a_named_model_that_cannot_be_had_is_the_environments_fault(stand_in, choose, tmp_path):
    (tmp_path / "fake.gguf").write_text("text")
    environ = {"OPENAI_BASE_URL": stand_in().refuses(401).url}
    for spec, cause in [
        ("ollama:m", "does not answer"),
        ("openai:m", "refused access"),
        ("anthropic:m", "needs a key"),
        (f"embedded:{tmp_path}/gone", "does not exist"),
        (f"embedded:{tmp_path}/fake.gguf", "not a GGUF file"),
    ]:
        with pytest.raises(EnvironmentFault, match=cause):
            choose(environ, model=spec)


def test_a_fallback_stands_in_even_if_its_server_lists_no_models(stand_in, choose):
    environ = {"OPENAI_BASE_URL": stand_in().refuses(404).url}
    choice, notes = choose(
        environ, model="ollama:a", fallback_models=["openai:b"], context_tokens={"openai:b": 600}
    )
    assert [(e.name, e.context_tokens) for e in choice.endpoints] == [("b", 600)]
    assert "going on with b" in notes[0]


def test_offline_the_default_is_reported_and_ollama_is_offered(stand_in, choose, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    ollama = stand_in().answers(200, {"models": [{"name": "coder:7b", "size": 5}]})
    environ = {"OLLAMA_HOST": f"0.0.0.0:{ollama.server_port}"}
    choice, notes = choose(environ)
    assert not choice.endpoints and not choice.required
    assert "models use ollama:coder:7b" in notes[0] and "without a model" in notes[-1]
    assert catalogue.list_models(Settings(), environ)[-1].spec == "ollama:coder:7b"


def test_a_download_that_the_user_forbade_names_the_variable(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(EnvironmentFault, match="HF_HUB_OFFLINE forbids"):
        catalogue.pull("embedded:some/model", print)


def test_once_the_fallback_is_cached_only_pull_asks_the_hub_again(choose, asked, dead_url):
    choice, notes = choose()
    assert "falling back" in notes[0]
    assert choice.endpoints[0].weights_path.endswith("m-q4_k_m-00001-of-00002.gguf")
    asked.clear()
    assert choose()[0] == choice and not asked
    fallback = f"embedded:{catalogue.fallback()}"
    assert catalogue.pull("embedded", print) == [fallback] and len(asked) == 1
    listings = catalogue.list_models(Settings(), {"OLLAMA_HOST": dead_url})
    assert [(entry.spec, entry.downloaded) for entry in listings if entry.default] == [(fallback, True)]


@pytest.mark.parametrize(("gigabytes", "name"), [(8, "3B"), (4, "1.7B")])
def test_the_fallback_suits_the_machine_and_then_stays(monkeypatch, asked, gigabytes, name):
    monkeypatch.setattr(catalogue, "usable_memory", lambda: gigabytes << 30)
    [pulled] = catalogue.pull("embedded", print)
    monkeypatch.setattr(catalogue, "usable_memory", lambda: (12 - gigabytes) << 30)
    assert name in pulled and catalogue.pull("embedded", print) == [pulled]


def test_more_memory_gets_a_larger_default():
    assert "1.5B" in catalogue.recommend(8 << 30).repo and "7B" in catalogue.recommend(16 << 30).repo


def test_another_architecture_is_refused_by_name(choose, tmp_path):
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text('{"model_type": "mamba"}')
    with pytest.raises(EnvironmentFault, match="architecture is mamba"):
        choose(model=f"embedded:{tmp_path}")
    assert not list(tmp_path.rglob("*.draft"))
