"""Cuts inputs and answers down to what a finding can show."""

MOST_SHOWN = 140


def shortened(text: str, most: int = MOST_SHOWN) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def abridged(new: str, old: str, most: int = 70) -> tuple[str, str]:
    """Long texts are cut down to where they begin to differ."""
    same = next(
        (at for at, pair in enumerate(zip(new, old, strict=False)) if pair[0] != pair[1]),
        min(len(new), len(old)),
    )
    start = max(0, same - most // 3) if max(len(new), len(old)) > most else 0
    one, other = (
        f"{'…' if start else ''}{text[start : start + most]}{'…' if text[start + most :] else ''}"
        for text in (new, old)
    )
    return one, other
