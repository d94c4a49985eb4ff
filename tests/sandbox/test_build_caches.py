from contextlib import ExitStack

from genesis_cluster.core.languages.port import Prebuild
from genesis_cluster.core.sandbox.build_caches import BuildCaches


def test_a_prebuild_starts_only_from_a_cache_of_its_own_toolchain(tmp_path):
    caches, starts = BuildCaches(tmp_path), []

    def build(prebuild, start, output):
        starts.append(start)
        output.mkdir()

    with ExitStack() as held:
        first, *_ = (
            caches.use("shop", toolchain, Prebuild(key, "", incremental=True), build, held)
            for toolchain, key in (("ours", "a"), ("theirs", "b"), ("ours", "c"))
        )
    assert starts == [None, None, first]
