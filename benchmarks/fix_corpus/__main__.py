"""Mines edit search's priors from small real fixes, and measures how it ranks a third that was held out.

CLONES is a folder of clones named requests, pyparsing, tqdm and pytest. They are only read.
"""

import argparse
from pathlib import Path

from benchmarks.fix_corpus.fixes import REPOSITORIES, small_fixes
from benchmarks.fix_corpus.priors import Replays, factors, naturally, summary
from benchmarks.fix_corpus.replay import replay
from benchmarks.fix_corpus.slips import replay_slips
from genesis_cluster.core.proposers.search.families import HAND_SET, mined

HEADING = '''"""What each hand-set prior is multiplied by. Written by `benchmarks.fix_corpus --write`."""

FACTORS: dict[str, float] = {
'''


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument("tasks", type=Path, metavar="humanevalpack.jsonl")
    parser.add_argument("--write", action="store_true", help="replace the priors that Genesis ships")
    options = parser.parse_args()
    for path in (options.tasks, *(options.clones / name for name in REPOSITORIES)):
        if not path.exists():
            parser.error(f"{path} does not exist")
    fixes = [fix for name in REPOSITORIES for fix in small_fixes(options.clones / name)]
    parts: dict[str, Replays] = {"HumanEvalFix, even ids": list(replay_slips(options.tasks))}
    for part, held_out in (("Mined", False), ("Held out", True)):
        results = (replay(fix) for fix in fixes if fix.held_out == held_out)
        parts[part] = [offers for offers in results if offers is not None]
    hand_set = {family.__name__: prior for family, prior in HAND_SET}
    found = factors([naturally(replays) for part, replays in parts.items() if part != "Held out"], hand_set)
    priors = {family: min(1, prior * found.get(family, 1)) for family, prior in hand_set.items()}
    print("| Fixes | Ranked by | Count | In the space | Top 10 | Top 100 | Median rank | Median edits |")
    for part, replays in parts.items():
        print(f"| {part} | hand-set priors | {summary(replays, hand_set)} |")
        print(f"| | and naturalness | {summary(naturally(replays), hand_set)} |")
        print(f"| | and mined factors | {summary(naturally(replays), priors)} |")
    if options.write:
        rows = "".join(f'    "{family}": {factor},\n' for family, factor in found.items())
        Path(mined.__file__).write_text(f"{HEADING}{rows}}}\n", "utf-8")


if __name__ == "__main__":
    main()
