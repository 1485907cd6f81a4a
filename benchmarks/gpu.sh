#!/usr/bin/env bash
# All that needs a GPU: its tests, its benchmarks, and a recipe from end to end.
set -euo pipefail
cd "$(dirname "$0")/.."

utils/setup_env.sh onnx,dev
# shellcheck source=path.sh
. ./path.sh
python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch finds no GPU")'
tests/run.sh -k "gpu or cuda"
python benchmarks/rfn_speed.py --device cuda
python benchmarks/training_speed.py --device cuda
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
egs/asc/run.sh --ngpu 1 --work-dir "$work"
