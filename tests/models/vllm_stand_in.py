"""Takes `vllm serve`'s command line, and serves a real model with llama.cpp, in the same protocol."""

import argparse
import json
import os
import pkgutil
import subprocess
import sys
import time

import xllamacpp

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("command", choices=["serve"])
parser.add_argument("model")
for name in (
    "host",
    "port",
    "tensor-parallel-size",
    "distributed-executor-backend",
    "max-model-len",
    "tool-call-parser",
    "middleware",
    "dtype",
    "kv-cache-memory-bytes",
    "max-num-batched-tokens",
):
    parser.add_argument(f"--{name}")
for name in (
    "enable-prefix-caching",
    "enable-auto-tool-choice",
    "disable-uvicorn-access-log",
    "enforce-eager",
):
    parser.add_argument(f"--{name}", action="store_true")
options = parser.parse_args()
pkgutil.resolve_name(options.middleware)
if options.model == "too/large":
    print("ERROR 01-01 09:00:00 [core.py:1] torch.OutOfMemoryError: CUDA out of memory", flush=True)
    sys.exit("RuntimeError: the engine failed to start")

# As vLLM's engine does, this would outlive the server and hold its GPUs.
engine = subprocess.Popen(["sleep", "600"])
params = xllamacpp.CommonParams()
params.model.path = os.environ["WEIGHTS"]
params.hostnames, params.port = [options.host], int(options.port)
params.api_keys = [os.environ["VLLM_API_KEY"]]
params.endpoint_metrics, params.warmup, params.verbosity = True, False, 1
params.n_ctx, params.n_parallel, params.kv_unified = 4096, 4, True
params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
server = xllamacpp.Server(params)
told = {
    "pid": os.getpid(),
    "engine": engine.pid,
    "gpus": os.environ.get("CUDA_VISIBLE_DEVICES", ""),
    "binding": os.environ.get("VLLM_CPU_OMP_THREADS_BIND"),
    "key": params.api_keys[0],
}
with open(os.environ["RECORD"], "a") as record:
    print(json.dumps(vars(options) | told), file=record)
time.sleep(600)
