"""Runs the hooks in Claude Code's settings as that editor would."""

import json
import subprocess


def run_hook(user, event, repo, environment, **fields):
    settings = json.loads((user / ".claude/settings.json").read_text())
    [command] = [hook["command"] for group in settings["hooks"][event] for hook in group["hooks"]]
    sent = json.dumps({"hook_event_name": event, "session_id": "s", "cwd": str(repo), **fields})
    # On a busy machine the usual wait is too short.
    patient = environment | {"GENESIS_HOOK_SECONDS": "60"}
    ran = subprocess.run(
        command, shell=True, input=sent, env=patient, cwd=repo, capture_output=True, text=True
    )
    assert not ran.returncode and "Traceback" not in ran.stderr and "No module" not in ran.stderr, ran.stderr
    return json.loads(ran.stdout or "{}")


def capsule(user, repo, environment):
    answer = run_hook(user, "UserPromptSubmit", repo, environment, prompt="Are orders kept in PostgreSQL?")
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")
