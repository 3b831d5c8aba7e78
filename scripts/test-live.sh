#!/bin/sh
# Runs tests/live: a real model behind llama.cpp's server, on all three APIs. Needs llama-server or micromamba.
set -eu
cd "$(dirname "$0")/.."
live=$PWD/.cache/live
mkdir -p "$live"

PATH=$PATH:$live/llama/bin
if ! command -v llama-server >/dev/null; then
    command -v micromamba >/dev/null || { echo "install llama.cpp (llama-server) or micromamba first" >&2; exit 1; }
    micromamba create --quiet --yes --prefix "$live/llama" --channel conda-forge 'llama.cpp=*=cpu*'
fi

if [ ! -f "$live/model.gguf" ]; then
    .venv/bin/python -m venv "$live/converter"
    "$live/converter/bin/pip" install --quiet gguf huggingface_hub safetensors
    "$live/converter/bin/python" tests/live/convert.py HuggingFaceTB/SmolLM2-135M-Instruct "$live/model.part"
    mv "$live/model.part" "$live/model.gguf"
fi

APPSERVER_LIVE_MODEL=$live/model.gguf exec .venv/bin/pytest --quiet --timeout 900 tests/live/test_live.py "$@"
