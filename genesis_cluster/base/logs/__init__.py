"""Commands' output on disk: of test runs, of `genesis run` and of tools."""
