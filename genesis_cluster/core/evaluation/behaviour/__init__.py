"""Evidence beyond the tests: what changed Python does when it is covered, mutated and given other inputs."""
