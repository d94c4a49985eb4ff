"""Compares patches that all pass the tests, to find the likeliest fix and the reasons to doubt it."""
