"""Learning from fixes that were made without Genesis."""

from genesis_cluster.base.project_names import project_name
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.learning.schemas.generalising import generalise
from genesis_cluster.faculties.learning.schemas.library import Library
from genesis_cluster.v1.dream_pb2 import LearnRequest, LearnResponse, Precedent

MOST_FIXES = 1000
LONGEST_SOURCE = 100


def learn(request: LearnRequest, library: Library) -> LearnResponse:
    if len(request.fixes) > MOST_FIXES:
        raise InputError("too_large", f"a request has over {MOST_FIXES:,} fixes\nSend them in parts.")
    if not all(0 < len(fix.source) <= LONGEST_SOURCE for fix in request.fixes):
        raise InputError(
            "bad_request", f"a fix needs a source of 1 to {LONGEST_SOURCE} characters\nName its commit."
        )
    project = project_name(request.project)
    cases = []
    for fix in request.fixes:
        if schema := generalise(fix.changes, named_only=fix.unlabelled):
            cases.append((schema, Precedent(source=fix.source, project=project, accepted=not fix.reverted)))
    return LearnResponse(schemas=[schema.id for schema, _ in cases], added=library.cite(cases))
