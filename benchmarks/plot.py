"""Plot tasks solved against time, from results files. Needs matplotlib."""

import argparse
from pathlib import Path

from matplotlib import pyplot

from benchmarks.harness import Ledger


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="of a HumanEvalFix results file, such as humanevalfix-none-30s")
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    rows = Ledger(options.name).rows.values()
    longest = max(row["seconds"] for row in rows)

    figure, axes = pyplot.subplots(figsize=(6.4, 3.4), layout="constrained")
    for label, parities in (("all", (0, 1)), ("even ids (tuned on)", (0,)), ("odd ids (held out)", (1,))):
        group = [row for row in rows if int(row["task"]) % 2 in parities]
        times = sorted(row["seconds"] for row in group if row["solved"])
        counts = [*range(len(times) + 1), len(times)]
        axes.step([0, *times, longest], counts, where="post", label=f"{label}: {len(times)} of {len(group)}")
    axes.set(xlabel="seconds from the start of a goal to its verdict", ylabel="tasks solved", xlim=0, ylim=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(options.picture, dpi=110)


if __name__ == "__main__":
    main()
