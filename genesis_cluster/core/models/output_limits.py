"""How long a reply may be: what the caller asks for, within what the model can write and has room for."""

from genesis_cluster.errors import CapabilityFault
from genesis_cluster.internal.model_pb2 import Prompt
from genesis_cluster.v1.model_pb2 import ModelEndpoint, Provider

USUAL_TOKENS = 32_768
"""Where the server does not say. One that refuses this is asked for less."""
MOST_TOKENS = 64_000
# A small model that repeats itself does so until its limit, at a few tokens a second.
EMBEDDED_TOKENS = 4096
THINKING_TOKENS = 24_000
"""Thinking counts against the limit, so this is added to one that was meant for the answer."""
ENOUGH_TOKENS = 4096


def output_limit(prompt: Prompt, taken: int, endpoint: ModelEndpoint, *, thinks: bool) -> int:
    """`taken` is the size of the prompt."""
    context, asked = endpoint.context_tokens, prompt.max_output_tokens
    least = min(asked, ENOUGH_TOKENS, context // 4) if asked else min(context // 16, ENOUGH_TOKENS // 4)
    if taken + least > context:
        raise CapabilityFault(
            "context_too_small",
            f"the prompt and its reply need about {taken + least} tokens, and {endpoint.name} holds "
            f"{context}\nRaise context_tokens, or set larger_model.",
        )
    most = min(endpoint.output_tokens or USUAL_TOKENS, MOST_TOKENS)
    if (endpoint.provider == Provider.PROVIDER_EMBEDDED or endpoint.on_cpu) and not thinks:
        most = EMBEDDED_TOKENS
    wanted = asked + (THINKING_TOKENS if thinks else 0) if asked else most
    return min(wanted, most, context - taken, prompt.affordable_tokens or most)
