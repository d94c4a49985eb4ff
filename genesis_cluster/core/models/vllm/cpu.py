"""What vLLM's CPU build is started with. Its own defaults suit a server that has nothing else to do."""

from contextlib import suppress
from pathlib import Path

from genesis_cluster.core.models.engine import MEMORY_SHARE, SPINS
from genesis_cluster.core.models.machine import usable_cores, usable_memory

CPUINFO = Path("/proc/cpuinfo")
MOST_CACHE_BYTES = 4 << 30
# A cancelled request is noticed between steps, and vLLM gives up on a step that takes five minutes.
STEP_TOKENS = 256


def cpu_arguments() -> list[str]:
    return [
        *("--dtype", _dtype()),
        # It would take nine tenths of the machine's memory, and fail if they are not free.
        *("--kv-cache-memory-bytes", str(min(int(usable_memory() * MEMORY_SHARE), MOST_CACHE_BYTES))),
        *("--max-num-batched-tokens", str(STEP_TOKENS)),
        # Compiling the model would add minutes to each start.
        "--enforce-eager",
    ]


def cpu_variables() -> dict[str, str]:
    """Tests run on the same cores, so threads are not bound to them, and soon stop spinning."""
    return {
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "OMP_NUM_THREADS": str(usable_cores()),
        # For GNU's OpenMP, and for Intel's and LLVM's.
        "GOMP_SPINCOUNT": str(SPINS),
        "KMP_BLOCKTIME": "1",
    }


def _dtype() -> str:
    """bfloat16 halves the memory, but oneDNN multiplies it only with AVX-512 or Arm's BF16."""
    with suppress(OSError):
        if {"avx512bw", "bf16"} & set(CPUINFO.read_text().split()):
            return "bfloat16"
    return "float32"
