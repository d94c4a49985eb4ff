"""The errors for a patch that cannot be read."""

from genesis_cluster.errors import InputError

HOW_TO_MAKE_ONE = "Give a unified diff, such as the output of `git diff --binary`."
COMPARE_THE_ENDS = "Give one diff from the first state to the last, as `git diff --binary BASE HEAD` prints."


def bad_patch(problem: str, remedy: str = HOW_TO_MAKE_ONE) -> InputError:
    return InputError("bad_patch", f"the patch {problem}\n{remedy}")


def word_diff() -> InputError:
    return bad_patch("compares words, not lines", "Make it again without --word-diff or --color-words.")


def shown(text: bytes) -> str:
    return repr(text[:200].decode(errors="replace"))
