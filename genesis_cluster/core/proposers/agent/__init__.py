"""A model works on the repository with tools."""
