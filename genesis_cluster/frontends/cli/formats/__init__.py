"""A goal's result for a terminal, a pull request or a code-scanning upload."""
