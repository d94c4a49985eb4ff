from contextlib import ExitStack

from genesis_cluster.core.languages.port import Prebuild
from genesis_cluster.core.sandbox import build_caches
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


def test_a_cache_from_before_a_reboot_is_made_again(tmp_path, monkeypatch):
    caches, built = BuildCaches(tmp_path), []

    def build(prebuild, start, output):
        built.append(start)
        output.mkdir()

    with ExitStack() as held:
        for boot in (b"first", b"first", b"second"):
            monkeypatch.setattr(build_caches, "boot_id", lambda boot=boot: boot)
            caches.use("shop", "go", Prebuild("a", "", incremental=True), build, held)
    assert built == [None, None]
