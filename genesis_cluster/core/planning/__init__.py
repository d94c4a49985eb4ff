"""A goal's way from submission to result."""
