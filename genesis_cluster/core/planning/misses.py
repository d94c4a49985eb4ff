"""Which of the candidates that did not pass came closest."""

from genesis_cluster.internal.search_pb2 import Trial


def closeness(trial: Trial) -> tuple[int, int, int]:
    """Larger is closer: targets mended with nothing broken, then targets mended, then progress in one."""
    return 0 if trial.regressed else len(trial.fixed), len(trial.fixed), trial.progress
