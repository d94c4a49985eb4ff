"""Connects the user's editors and agents to this instance. See docs/editors.md."""
