"""Search terms for scripts other than Latin, where no stemmer applies and spaces may not divide words.

A text is indexed by its short runs of letters, so a word is found inside a clause or behind a particle.
"""

import unicodedata
from collections.abc import Iterator, Sequence

import regex

LONGEST_WORD = 40

_LETTER = r"[\p{L}--\p{Latin}--\p{Common}]"
# After the marks: Japanese signs of length and voicing, Arabic's tatweel, and the zero-width joiner.
_RUN = regex.compile(rf"(?V1){_LETTER}[{_LETTER}\p{{M}}\u30fc\uff70\uff9e\uff9f\u0640\u200d]*")
# One sign is often a word in the first of these. In the second it is a letter or a syllable.
_DENSE = regex.compile(r"[\p{Han}\p{Hangul}\p{Yi}]")
_UNSPACED = regex.compile(
    r"[\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\p{Tai_Tham}\p{Tai_Le}\p{New_Tai_Lue}\p{Javanese}\p{Balinese}]"
)
# Writers of these scripts put in or leave out vowel points and accents as they please.
_OPTIONAL = regex.compile(
    r"(?<=[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Greek}\p{Cyrillic}])[\p{M}\u0640]+|[\u200d\p{Variation_Selector}]"
)
# Hebrew's final letters; Arabic letters that change before a suffix, or on a Persian keyboard.
_SAME_LETTERS = str.maketrans("ךםןףץ" "ةىیک", "כמנפצ" "تييك")  # fmt: skip


def split_scripts(text: str, *, is_query: bool) -> tuple[str, list[str]]:
    """The text without its words in other scripts than Latin, and the terms for those."""
    terms = [term for run in _RUN.findall(text) for term in _terms(_folded(run), is_query)]
    return _RUN.sub(" ", text), terms


def _folded(run: str) -> str:
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", run.casefold()))
    # A few ligatures stand for several words.
    return "".join(unicodedata.normalize("NFC", bare).translate(_SAME_LETTERS).split())


def _terms(run: str, is_query: bool) -> Iterator[str]:
    """A query leaves out the shortest runs unless it is that short itself: they are in nearly every text."""
    if _DENSE.search(run) or _UNSPACED.search(run):
        signs = regex.findall(r"\X", run)
        yield from _ngrams(signs, 2)
        yield from (sign for sign in signs if not is_query or len(signs) == 1 or _DENSE.match(sign))
        return
    yield f"={run[:LONGEST_WORD]}"
    yield from _ngrams(run, 3)
    if not is_query or len(run) <= 3:
        yield from _ngrams(run, 2)


def _ngrams(signs: Sequence[str], length: int) -> Iterator[str]:
    return ("".join(signs[start : start + length]) for start in range(len(signs) - length + 1))
