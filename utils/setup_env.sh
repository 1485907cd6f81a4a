#!/usr/bin/env bash
# Makes sure that pyrfn is installed: in the active environment, or else in .venv/ at the root.
# usage: utils/setup_env.sh [EXTRAS]      EXTRAS defaults to "onnx"; the tests ask for "onnx,dev"
set -euo pipefail

root=$(cd -P "$(dirname "$0")/.." && pwd)
venv=$root/.venv
extras=${1:-onnx}

if active=$(command -v pyrfn) && ! [[ $active -ef $venv/bin/pyrfn ]]; then
  exit 0
fi

# Written last, so that an interrupted install or a changed pyproject.toml is installed again.
stamp=$venv/installed
state="$root $(cksum <"$root/pyproject.toml")"
if [[ -f $stamp && $(<"$stamp") == "$state $extras"* ]]; then
  exit 0
fi

python=${PYTHON:-python3}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11, 4))'; then
  echo "$0: pyrfn needs Python 3.11.4 or later; set PYTHON to such an interpreter" >&2
  exit 1
fi
echo "Installing pyrfn into $venv. With torch, that is several GB and takes a few minutes." >&2
"$python" -m venv "$venv"
"$venv/bin/python" -m pip install --editable "${root}[$extras]" 2>&1 |
  tee "$venv/install.log" | { grep -E '^(Collecting|Installing collected|ERROR)' || true; } |
  cut -c 1-100 >&2 || {
  echo "$0: the install failed; see $venv/install.log" >&2
  exit 1
}
echo "$state $extras" >"$stamp"
