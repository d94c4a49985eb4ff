#!/usr/bin/env bash
# Sets up one machine of a cluster, from the copy of Genesis in ~/genesis. It can be run again, to upgrade.
set -euo pipefail

if ! command -v bwrap >/dev/null || ! command -v git >/dev/null || ! python3 -c 'import ensurepip' 2>/dev/null; then
  sudo apt-get update -qq
  sudo apt-get install -y -qq bubblewrap git python3-venv
fi
python3 -m venv ~/genesis-env
~/genesis-env/bin/pip install --quiet ~/genesis "$@"

if command -v nvidia-smi >/dev/null && nvidia-smi -L >/dev/null; then
  ~/genesis-env/bin/genesis models install-vllm
fi
