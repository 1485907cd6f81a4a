#!/usr/bin/env bash
# Sets up the environment and runs the tests. --quick leaves out those marked slow, and other
# arguments go to pytest.
# Tests on real audio run when PYRFN_TEST_DATA names it; see docs/development.md.
set -euo pipefail
cd "$(dirname "$0")/.."

utils/setup_env.sh onnx,dev
# shellcheck source=path.sh
. ./path.sh
if ! command -v pytest >/dev/null; then
  echo "$0: the active environment has pyrfn but no pytest; run: pip install -e '.[dev]'" >&2
  exit 1
fi
[[ ${1:-} != --quick ]] || set -- -m "not slow" "${@:2}"
OMP_NUM_THREADS=1 exec pytest --numprocesses auto --maxprocesses 8 --dist load --maxschedchunk 1 "$@"
