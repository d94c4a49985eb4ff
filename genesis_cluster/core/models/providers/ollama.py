"""Ollama, by its OpenAI route."""

from genesis_cluster.core.models.providers.service import Service

# The least of its default contexts. That route cannot ask for more, and cuts longer prompts silently.
SERVICE = Service("OLLAMA_HOST", "127.0.0.1", context_tokens=4096)
