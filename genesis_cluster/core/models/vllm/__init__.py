"""vLLM, run from an environment of its own, behind the same client as any OpenAI-protocol server."""
