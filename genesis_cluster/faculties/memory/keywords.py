"""BM25 over one project's texts, in memory."""

import math
import re
from collections.abc import Sequence

import tantivy

from genesis_cluster.faculties.memory.ngrams import split_scripts

STOP_WORDS = """a about all also am an and any are as at be been being but by can could did do does for
from had has have he her hers him his how i if in into is it its me my of on or our s she should so some t
than that the their them then there these they this those to us was we were what when where which who whom
whose why will with would you your"""
MOST_QUERY_TERMS = 128
WRITER_BYTES = 15_000_000

_CAMEL = re.compile(r"\b[A-Z]?[a-z]++[A-Z]\w*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Chinese and Japanese put no spaces between words.
_IDEOGRAPH = re.compile("[\u3040-\u30ff\u4e00-\u9fff]")
_SPACED = r" \g<0> "
_ANALYSER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(tantivy.Filter.remove_long(100))
    .filter(tantivy.Filter.lowercase())
    .filter(tantivy.Filter.ascii_fold())
    .filter(tantivy.Filter.custom_stopword(STOP_WORDS.split()))
    .filter(tantivy.Filter.stemmer("english"))
    .build()
)
_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_integer_field("row", indexed=True, fast=True)
    .add_text_field("text", tokenizer_name="whitespace", index_option="freq")
    .build()
)


def terms_of(text: str) -> list[str]:
    """Stems, without stop words. A name in camel case counts whole and in its parts."""
    parts = " ".join(_HUMP.sub(" ", name) for name in _CAMEL.findall(text))
    return _ANALYSER.analyze(f"{_IDEOGRAPH.sub(_SPACED, text)} {parts}")


def search_terms(text: str, *, is_query: bool = False) -> list[str]:
    """What the index holds of a text, or is asked for: stems of Latin words, and n-grams of all others."""
    latin, ngrams = (text, []) if text.isascii() else split_scripts(text, is_query=is_query)
    return terms_of(latin) + ngrams


class KeywordIndex:
    def __init__(self) -> None:
        self._index = tantivy.Index(_SCHEMA)
        self._index.config_reader("manual")
        self._writer = self._index.writer(WRITER_BYTES, num_threads=1)
        self._searcher: tantivy.Searcher | None = None

    def add(self, row: int, terms: Sequence[str]) -> None:
        document = tantivy.Document()
        document.add_integer("row", row)
        document.add_text("text", " ".join(terms))
        self._writer.add_document(document)
        self._searcher = None

    def remove(self, row: int) -> None:
        self._writer.delete_documents_by_term("row", row)
        self._searcher = None

    def search(self, terms: Sequence[str], limit: int) -> tuple[list[int], list[float]]:
        """Rows and scores. A score is about the share of the query's weight that a text matches."""
        if self._searcher is None:
            self._writer.commit()
            self._index.reload()
            self._searcher = self._index.searcher()
        searcher, terms = self._searcher, list(dict.fromkeys(terms))[:MOST_QUERY_TERMS]
        if not terms or not searcher.num_docs:
            return [], []
        # Term by term, because the query parser would read a user's text as syntax.
        clauses = [
            (tantivy.Occur.Should, tantivy.Query.term_query(_SCHEMA, "text", t, "freq")) for t in terms
        ]
        hits = searcher.search(tantivy.Query.boolean_query(clauses), limit, count=False).hits
        total = searcher.num_docs
        counts = (min(total, max(1, searcher.doc_freq("text", term))) for term in terms)
        whole = sum(math.log(1 + (total - count + 0.5) / (count + 0.5)) for count in counts)
        rows = searcher.fast_field_values("row", [address for _, address in hits])
        return [int(row or 0) for row in rows], [min(score / whole, 1.5) for score, _ in hits]
