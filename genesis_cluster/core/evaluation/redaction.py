"""Takes the project's own secrets out of a verdict, which quotes its code and what that code answered."""

from genesis_cluster.base.secrets.known_secrets import KnownSecrets
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.internal.evaluation_pb2 import Verdict


def redact_verdict(verdict: Verdict, known: KnownSecrets) -> None:
    evidence = verdict.evidence
    # With a secret taken out, a diff would not apply, or its test would not pass.
    if redact(known.redact(evidence.suggested_tests)) != evidence.suggested_tests:
        evidence.ClearField("suggested_tests")
    verdict.reasons[:] = [known.redact(reason) for reason in verdict.reasons]
    for finding in verdict.findings:
        finding.message = known.redact(finding.message)
    for each in evidence.differences:
        each.input, each.before, each.after = map(known.redact, (each.input, each.before, each.after))
