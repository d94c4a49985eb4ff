"""Recognises a question by its wording."""

import re
from dataclasses import dataclass
from typing import Literal

from genesis_cluster.errors import InputError

Kind = Literal["dependents", "dependencies", "chain", "cycles"]

FORMS = ("what depends on X", "what does X depend on", "the chain from X to Y", "cycles")
MAX_CHARACTERS = 500

_COURTESY = re.compile(
    r"^((please|(can|could) you|show( me)?|tell me|give me|list|find|print|check( for)?|detect|explain|trace"
    r"|(what|which)(['\u2019]s| is| are)(?! \S+ (dependent|depending|importing|using))"
    r"|(is|are) there|do (we|i|you) have|does (it|this|genesis|(the|this|my) \w+) (have|contain)"
    r"|all( of)?|any|the|an?(?= (?!depends|imports|uses)\w)),? )+(?=\S)"
    r"|(,? (please|(in)?directly|transitively|are there|exist|in (genesis|(the|this|my|our|your) "
    r"(project|repo|repository|code ?base|code|imports|(import |dependency )?graph))))+$",
    re.IGNORECASE,
)
_WORDS = {
    "WHAT": r"(?:(?:what|which|who|how many)(?: else| other)?"
    r"(?: (?:modules?|files?|packages?|code|parts|things))?"
    r"|(?:modules|files|packages|everything|anything)(?: that| which)?|does any(?:thing|one))",
    "USES": r"(?:(?:in)?directly |transitively )?"
    r"(?:(?:depends?|depending|dependent|rely|relies)(?: directly)? (?:up)?on|import(?:s|ing)?|uses?|using"
    r"|calls?|needs?|requires?|reach(?:es)?|pulls? in)",
    "CHAIN": r"(?:shortest )?(?:(?:import|dependency) )?(?:chain|path|route|link|connection)s?"
    r"(?: of (?:imports|dependencies))?",
    "CYCLES": r"(?:(?:what|which|how many) )?(?:(?:(?:import|dependency) )?(?:cycles?|loops?)"
    r"|(?:circular|cyclic(?:al)?)(?: (?:imports?|dependenc(?:y|ies)|deps|references))?)",
    "CHANGE": r"(?:(?:chang|remov|delet|renam)(?:e|ed|ing)|(?:edit|touch)(?:ed|ing)?|modif(?:y|ied|ying))",
    "LINKED": r"(?:connected|related|linked)",
    # Or "what depends on", with its name left out, would ask about a module called "what".
    "X": r"(?P<x>(?!(?:what|which|who|the)(?: depends| imports| uses|$)).+?)",
    "Y": r"(?P<y>.+?)",
}
# The first that fits wins, so a wording comes before any that is part of it.
_WORDINGS: tuple[tuple[Kind, str], ...] = (
    ("cycles", r"CYCLES(?: (?:in|with|within|through|involving|around|of|for|involve) X)?"),
    ("cycles", r"CYCLES between X and Y"),
    ("cycles", r"is (?:it|genesis|(?:the|this|my) (?:\w+ )?(?:graph|project|code))(?: a)? (?:acyclic|dag)"),
    ("cycles", r"WHAT (?:import (?:each other|one another)|(?:are|is) in (?:an? )?CYCLES)"),
    ("cycles", r"is X (?:in|part of) (?:an? |any )?CYCLES"),
    ("chain", r"CHAIN (?:from |between )?X(?: to | and | ?(?:-+>|\u2192) ?)Y"),
    ("chain", r"CHAIN to Y from X"),
    ("chain", r"(?:how (?:do \w+|to) get )?from X to Y"),
    ("chain", r"(?:how )?are X and Y LINKED"),
    ("dependencies", r"(?:WHAT|what libraries) (?:does|do|is) X USES"),
    ("dependencies", r"(?:on what|on which \w+) does X depend"),
    ("dependencies", r"(?:WHAT )?(?:is |are )?(?:imported|used|needed|required) by X"),
    ("dependents", r"(?:WHAT (?:is |are )?)?USES(?<!^imports)(?<!^uses) X"),
    (
        "chain",
        r"(?:(?:how|why) )?(?:does|do|can|is) X (?:USES|get to|lead to|(?:connect|relate|LINKED) to) Y",
    ),
    (
        "dependents",
        r"(?:dependents|dependants|importers|users|uses|reverse dep(?:endencie)?s) (?:of|for|on) X",
    ),
    ("dependents", r"where is X (?:used|imported)"),
    (
        "dependents",
        r"WHAT (?:would |will |could |is |are )?(?:be )?(?:breaks?|affected|happens?) (?:if|when) "
        r"(?:(?:i|we|you) CHANGE )?X(?: changes| is CHANGE)?",
    ),
    ("dependents", r"(?:impact|effect) of CHANGE X"),
    ("dependents", r"X(?:['\u2019]s)? (?:depend[ea]nts|importers)"),
    ("dependencies", r"(?:direct )?(?:dependencies|deps|imports) (?:of|for|in) X"),
    ("dependencies", r"(?:WHAT )?X (?:depends on(?: what)?|imports|uses)"),
    ("dependencies", r"X(?:['\u2019]s)? (?:dependencies|deps)"),
    ("chain", r"X ?(?:-+>|\u2192) ?Y"),
)


@dataclass(frozen=True)
class Question:
    kind: Kind
    names: tuple[str, ...]


def parse_question(text: str) -> Question:
    plain = " ".join(text.split()).rstrip("?!. ")
    if len(plain) <= MAX_CHARACTERS:
        plain = _COURTESY.sub("", plain)
        for kind, wording in _WORDINGS:
            pattern = re.sub(r"[A-Z]+", lambda word: _WORDS[word[0]], wording)
            if match := re.fullmatch(pattern, plain, re.IGNORECASE):
                return Question(kind, tuple(name for _, name in sorted(match.groupdict().items()) if name))
    forms = ", ".join(f'"{form}"' for form in FORMS)
    raise InputError(
        "unknown_question", f"{text[:80]!r} is not a question about imports\nAsk one of: {forms}."
    )
