"""Token counts without a tokenizer."""

import re

# Byte-pair tokenizers seldom do worse than a token for each short run of letters or indentation, and
# one for every digit, symbol and line break. A single space joins the word that follows it.
_PIECE = re.compile(rb"[A-Z]?[a-z]{1,5}|[A-Z]{1,2}| {2,8}|[^ ]")
TURN_OVERHEAD = 8
"""What a chat template adds around one turn."""


def estimate_tokens(text: str) -> int:
    """An estimate that errs on the high side for code and prose."""
    return len(_PIECE.findall(text.encode(errors="replace")))
