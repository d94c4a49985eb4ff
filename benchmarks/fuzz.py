"""Coverage-guided fuzzing of the parsers that Genesis has of its own. `peer_fuzz` has the peers'."""

import io
import json
import shutil
import tarfile
from collections.abc import Sequence

import atheris

with atheris.instrument_imports(include=["genesis_cluster"]):
    from benchmarks import fuzz_seeds
    from benchmarks import fuzz_targets as parsers
    from genesis_cluster.core.proposers.rewrite.replies import Unusable
    from genesis_cluster.core.workspace.patch import render_patch
    from genesis_cluster.errors import InputError
    from genesis_cluster.faculties.experiments.admission import hash_of
    from genesis_cluster.v1.experiment_pb2 import Task
    from genesis_cluster.v1.workspace_pb2 import Changes, FileState

from benchmarks.fuzzing import Target, run
from tests.instance import BUGGY, FIX, FIXED

# Or the parsers of JSON, YAML, TOML, XML and Python, which are not instrumented, would refuse nearly all.
TOKENS = [
    *rb"\ud800 \u0000 \x00 \U00110000 \N{ 1e999 nan -1 null [] {}".split(),
    *b"[[[[ ]]]] (((( )))) ../ ~x/ ``` /* */".split(),
    *(b"&a ", b"*a", b"<<: ", b"!!int ", b"!!timestamp ", b"!!bool ", b"!!set ", b"? ", b"2020-13-45", b"\r"),
    *(b"lambda: ", b"import ", b"from ", b"class ", b"# coding: ", b"utf-16", b"\xef\xbb\xbf", b"9" * 4400),
]


def _tar() -> bytes:
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        for name in ("config.toml", f"tools/{'n' * 100}"):
            entry = tarfile.TarInfo(name)
            entry.size, entry.pax_headers = 2, {"mtime": "1.5"}
            tar.addfile(entry, io.BytesIO(b"ok"))
    return packed.getvalue()[:5120]


def targets() -> dict[Target, Sequence[bytes]]:
    edit = "shapes.py\n<<<<<<< SEARCH\n    return width + height\n=======\n    return 1\n>>>>>>> REPLACE\n"
    case = {"split": "SPLIT_HIDDEN", "input": "1", "output": "[2]"}
    task = {"id": "a", "goal": "g", "cases": [case]}
    spec = {"trials": 1, "strategy": 2, "budget": {"max_seconds": 1}}
    manifest = {"spec": spec | {"tasks": [task | {"hash": hash_of(Task(**task))}]}, "trials": [{"task": "a"}]}
    call = {"id": "c", "index": 0, "type": "function", "function": {"name": "f", "arguments": "{}"}}
    use, text = (
        {"type": "tool_use", "id": "c", "name": "f", "input": {"a": 1}},
        {"type": "text", "text": "hi"},
    )
    result = {"type": "tool_result", "tool_use_id": "c", "content": [text | {"text": "error: x\n" * 120}]}
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}}
    link = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}
    usage = {"input_tokens": 1, "prompt_tokens": 1, "prompt_tokens_details": {"cached_tokens": 1}}
    user, reply = ({"role": role, "content": [text]} for role in ("user", "assistant"))
    seeds: dict[Target, Sequence[object]] = {
        parsers.unified_diff: [
            FIX.replace("-1,2 +1,2", "-3,3 +3,3") + " \n",
            "diff --git a/cli.py b/b.py\nold mode 100644\nnew mode 100755\n"
            "rename from cli.py\nrename to b.py\n",
            render_patch(
                Changes(
                    before=[FileState(path="a b", absent=True)], after=[FileState(path="a b", content=b"\0")]
                )
            ),
            "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+cli.py\n",
        ],
        parsers.model_reply: [
            f"<think>x</think>\n```python\n{FIXED}```",
            edit,
            "Sure:\nimport os\nK = 1\nclass Box:\n  @cache\n"
            '  def volume(self):\n    "Doc"\n    return os.f(K)\n',
        ],
        parsers.tool_calls: [
            "<read>\n<path>a.py</path><start>1</start></read><submit><summary>x</summary></submit>",
            "<function=run><parameter=command>make</parameter></function>",
            {"name": "grep", "arguments": {"pattern": "a", "path": "."}},
            edit,
        ],
        parsers.forged_tool: [
            '```\ndef size(a: list[int] | None, *, b: str = "") -> int:\n    "Doc"\n    return len(a)\n'
            'assert size([1]) == 1\nassert size([], b="x") == 0\n```'
        ],
        parsers.junit_report: [
            '<testsuites><testsuite name="s"><testcase classname="c" name="n" file="./cli.py" time="1">'
            '<failure message="m">/repo/shapes.py:4: boom</failure></testcase>'
            "<testcase><skipped/></testcase></testsuite></testsuites>"
        ],
        parsers.probe_events: [
            {"end": "t", "outcome": "FAILED", "message": "m", "traceback": [["cli.py", 1]], "seconds": 1},
            {"child": {"cli.py": [1]}, "imports": {"cli.py": [2]}, "again": True},
            {"finish": True, "anomalies": ["a"], "shadowed": {"cli.py": "/b"}},
        ],
        parsers.command_output: [
            "ok\r\n" * 11 + '  File "a.py", line 1\n\x1b[31mValueError: x\x1b[0m\n  at f.js:3\n'
        ],
        parsers.shield: [
            f"password = 'hunter22' https://u:pw12@h ghp_{'a1' * 18} Authorization: Bearer a1b2c3d4e5f6g7",
            f"-----BEGIN PRIVATE KEY-----\n{'Qx7' * 9}\n-----END PRIVATE KEY-----",
        ],
        parsers.import_lines: [
            {"text": "a", "id": "1", "time": "3 March 2024 10:00", "thread": "t", "kind": "event", "uses": 1},
            {"text": "a", "tags": "x,y", "confidence": 0.5, "links": [{"id": "1", "relation": "caused"}]},
        ],
        parsers.markdown: ["# A\n\nText.\n\n## B\n```\n# c\n```\n" + "A sentence. " * 80],
        parsers.experiment_file: [
            "name: n\ntrials: 2\nbudget: {seconds: 1, tokens: 5}\ntasks:\n"
            '- id: a\n  version: 1\n  goal: "g"\n'
            "  hidden: [{input: &x [1, {k: no}], output: *x}]\n"
            "- {id: b, version: 1, repo: repo, gate: true}\n",
            {
                "seed": 1,
                "tasks": [{"id": "a", "version": "1", "repo": "repo", "test": "t", "hidden_tests": "."}],
            },
        ],
        parsers.experiment_bundle: [manifest, parsers.zipped(json.dumps(manifest).encode())],
        parsers.schema_from_fix: [
            f"{BUGGY}|{FIXED}",
            "def f(a):\n  for x in a:\n    g(x, 1)\n|"
            "import h\ndef f(a):\n  for x in a:\n    if x: h.g(x, k=f'{x}')\n",
        ],
        parsers.question: [
            "what depends on shapes?",
            "please show the chain from cli.py to shapes",
            "any cycles in cli",
        ],
        parsers.python_imports: [
            "import a.b as c\nif TYPE_CHECKING:\n  from .. import d\ndef f():\n  import_module('e.f')\n",
            "type X = 1 1\nif a:\n  import b\nelse:\n  from . import c\ndef f():\n  import d\n",
        ],
        parsers.project_manifests: [
            '[project]\ndependencies = ["a>1"]\nscripts = {x = "a.b:c"}\n'
            '[tool.pytest]\npythonpath = ["src"]\n',
            "[options]\ninstall_requires =\n  a\n[options.entry_points]\nx = a:b\n",
            "setup(install_requires=['a'])\n",
        ],
        parsers.setup_jsonc: [
            '// c\n{\n  "a": [1, "//"], /* d */\n  "servers": {"x": {"y": 1},},\n}\n',
            "{}",
        ],
        parsers.setup_toml: [
            '# c\na = [1]\n[servers.x]\ny = "z" # d\n\n[[b]]\nc.d = 1\n',
            "servers = { x = 1 }\n",
        ],
        parsers.setup_yaml: [
            "# c\na: &a [1]\nservers:\n  x:\n    y: *a # d\nb: |\n  t\n",
            "servers: {x: 1}\n",
        ],
        parsers.hook_event: [
            {"hook_event_name": "UserPromptSubmit", "prompt": "hi", "session_id": "s", "cwd": "/"}
        ],
        parsers.gateway_request: [
            {
                "system": "s",
                "tools": [{"name": "f", "input_schema": {}}],
                "tool_choice": {"type": "tool", "name": "f"},
                "messages": [reply | {"content": [use]}, user | {"content": [result, image]}, *[reply] * 4],
            },
            {
                "tools": [call],
                "tool_choice": "required",
                "messages": [
                    user | {"content": [text, link]},
                    reply | {"tool_calls": [call]},
                    {"role": "tool", "tool_call_id": "c", "content": "ok"},
                ],
            },
        ],
        parsers.gateway_reply: [
            {
                "choices": [{"message": reply | {"tool_calls": [call]}, "finish_reason": "stop"}],
                "usage": usage,
            },
            {"content": [text, use], "stop_reason": "tool_use", "usage": usage},
            f"data: {json.dumps({'index': 0, 'content_block': use})}\n\n"
            'data: {"index": 0, "delta": {"partial_json": "{}", "stop_reason": "x"}}\n\ndata: [DONE]\n\n',
        ],
        parsers.backup_archive: [_tar()],
        parsers.skill_manifest: [
            'name = "twice"\ndescription = "d"\ncode = "twice.py"\n'
            "examples = [{arguments = {n = 1}, result = 2}, {arguments = {n = 2}, result = 4}]\n"
        ],
        parsers.server_list: [
            {"mcpServers": {"a": {"command": "c", "args": ["x"], "env": {"A": "b"}, "seconds": 1}}},
            {"servers": {"b": {"url": "http://localhost", "headers": {"A": "b"}, "lowRisk": ["t"]}}},
        ],
        parsers.settings: [
            'model = "none"\nmax-seconds = 10\nmounts = ["~/a"]\nlisten = "localhost:1"\nworkers = 1\n'
        ],
        parsers.channel_settings: [
            '[webhook]\nurl = "https://localhost/a"\n[repos.app]\npath = "/tmp"\ntest = "make"\n'
        ],
        parsers.mail: [
            "From: A <a@b.c>\nSubject: =?utf-8?q?app?=\nMessage-ID: <1@b>\n"
            "Content-Type: text/plain; charset=utf-8\n\nIt fails.\n-- \nA\n"
        ],
        parsers.model_name: ["embedded:hf.co/a/b/tree/c/d.gguf", "embedded:~/a.gguf", "vllm:a/b", "openai:x"],
        parsers.chat_citations: ["See [S1, S2] and `a[S3]` in b/c.py:12 [S"],
        **fuzz_seeds.seeds(),
    }
    return {target: [_encoded(each) for each in inputs] for target, inputs in seeds.items()}


def _encoded(seed: object) -> bytes:
    return seed if isinstance(seed, bytes) else (seed if isinstance(seed, str) else json.dumps(seed)).encode()


if __name__ == "__main__":
    try:
        run(targets(), [*TOKENS, *fuzz_seeds.TOKENS], refusals=(InputError, Unusable))
    finally:
        shutil.rmtree(parsers.FOLDER)
