"""OpenAI, and any server that speaks its protocol."""

from genesis_cluster.core.models.providers.service import Service

SERVICE = Service("OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY", context_tokens=128_000)
