"""Reads the `console` blocks of a page, runs their commands in one shell, and compares the output.

In a block, `$ ` begins a command and the lines after it are its output. A line of `...` stands for any
lines, and a line that ends in ` ...` for any that begins in the same way.
"""

import re
import shlex
import subprocess
from typing import NamedTuple

SHOWN_HOME = "/home/you"
BLOCK = re.compile(r"^(`{3,})(\w*)\n(.*?)^\1$", re.M | re.S)
# A command goes on after a backslash, and to the end of a here-document.
STEP = re.compile(r"^\$ (.*<<'EOF'\n(?:.*\n)*?EOF|(?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
ID = re.compile(r"\b[0-9a-f]{12}\b")
# What depends on the clock or on the machine, and what stands for it on both sides.
VARYING = {
    r" *\d+\.\d s\b": " SECONDS",
    r"[\d,]+ (inputs compared|differ|sandbox runs|candidates)\b": r"N \1",
    r"\b(bubblewrap|landlock) sandbox": "sandbox",
    r"\([0-9a-f]{7}\)": "(COMMIT)",
}


class Step(NamedTuple):
    command: str
    shown: str

    @property
    def exit_code(self):
        """A verdict other than `verified` exits with 1, and all else with 0."""
        return int(bool(re.search(r"^(rejected|needs review|failed): goal ", self.shown, re.M)))


def steps_of(text):
    blocks = [body for _, language, body in BLOCK.findall(text) if language == "console"]
    assert all(body.startswith("$ ") for body in blocks), "a console block begins with a command"
    return [Step(*step) for body in blocks for step in STEP.findall(body)]


def ids_if_matching(shown, real):
    """The real id for each one that is shown, or None if the texts differ in more than may vary."""
    ids = list(dict.fromkeys(ID.findall(shown)))
    pattern = "".join(map(_pattern_of, _steady_lines(shown)))
    for each in ids:
        pattern = pattern.replace(each, "\0", 1).replace(each, f"(?P=_{each})")
        pattern = pattern.replace("\0", f"(?P<_{each}>{ID.pattern})")
    match = re.fullmatch(pattern, "".join(f"{line}\n" for line in _steady_lines(real)))
    return match and {each: match[f"_{each}"] for each in ids}


def _steady_lines(text):
    for varying, steady in VARYING.items():
        text = re.sub(varying, steady, text)
    return [line.rstrip() for line in text.splitlines()]


def _pattern_of(line):
    if line.strip() == "...":
        return r"(?:.*\n)*?"
    return re.escape(line.removesuffix(" ...")) + (r".*\n" if line.endswith(" ...") else r"\n")


def replay(steps, folder, environment, output):
    """Fails at the first step that ends otherwise than shown. `output` is a file to collect it in."""
    ids = {}
    with subprocess.Popen(
        ["bash", "-o", "pipefail"],
        cwd=folder,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as shell:
        for step in steps:
            command = ID.sub(lambda shown: ids[shown[0]], step.command)
            # The last part restores `$?`, which the next step may print.
            script = f"{{ {command}\n}} </dev/null &>{shlex.quote(str(output))}; s=$?; echo $s; (exit $s)"
            print(script, file=shell.stdin, flush=True)
            exit_code = shell.stdout.readline().strip()
            real = output.read_text("utf-8").replace(environment["HOME"], SHOWN_HOME)
            print(f"$ {command}\n{real}", end="")
            found = ids_if_matching(step.shown, real)
            assert found is not None, f"`{command}` printed\n{real}\nbut the page shows\n{step.shown}"
            assert exit_code == str(step.exit_code), f"`{command}` exited with {exit_code}"
            assert all(ids.setdefault(shown, id) == id for shown, id in found.items()), "another goal's id"
