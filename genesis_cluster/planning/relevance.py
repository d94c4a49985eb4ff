"""Whether the failing tests have anything to do with a goal in words. They may just be broken anyway."""

import re
from collections.abc import Mapping

from genesis_cluster.internal.testing_pb2 import Baseline

DOUBT = "the tests that failed do not mention what the goal asks for, so they cannot show that it is met"

_ASKS_FOR_MORE = re.compile(
    r"(?is)\W*(?:please )?(?:add|implement|create|build|introduce|support|write)\b(.*)"
)
_FILLER = {"the", "and", "for", "that", "with", "new", "from", "into", "when", "which"}


def beside_the_goal(description: str, baseline: Baseline, files: Mapping[str, bytes]) -> bool:
    """Only if the goal asks for something new, and no failing test or its file has a word of it."""
    targets = set(baseline.acceptance.targets)
    failing = [test for test in baseline.report.tests if test.id in targets and test.path in files]
    if not (request := _ASKS_FOR_MORE.match(description)) or not failing or len(failing) < len(targets):
        return False
    stems = {word[:4] for word in re.findall(r"[a-z]{3,}", request[1].lower()) if word not in _FILLER}
    sources = (files[path].decode(errors="replace") for path in {test.path for test in failing})
    evidence = "\n".join([*sources, *(f"{test.id} {test.message}" for test in failing)]).lower()
    return bool(stems) and not any(stem in evidence for stem in stems)
