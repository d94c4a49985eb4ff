"""Genesis: a self-hosted coding agent that proves its work."""
