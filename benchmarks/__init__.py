"""Measurements through the real node. See docs/benchmarks.md."""
