#!/usr/bin/env bash
# Makes sure that pyrfn is installed: in the active environment, or else in .venv/ at the root.
# Also warns if its torch cannot use this machine's GPU.
# usage: utils/setup_env.sh [EXTRAS]      EXTRAS defaults to "onnx"; the tests ask for "onnx,dev"
set -euo pipefail

root=$(cd -P "$(dirname "$0")/.." && pwd)
venv=$root/.venv
extras=${1:-onnx}

# usage: check_gpu PYRFN_COMMAND
check_gpu() {
  local python
  command -v nvidia-smi >/dev/null || return 0
  python=$(dirname "$(readlink -f "$1")")/python
  [[ -x $python ]] || python=python3
  "$python" -m pyrfn.torch_build || true # a run on the CPU needs no GPU
}

if active=$(command -v pyrfn) && ! [[ $active -ef $venv/bin/pyrfn ]]; then
  check_gpu "$active"
  exit 0
fi

if [[ ! -f $root/pyproject.toml ]]; then
  echo "$0: pyrfn is not found; activate an environment that has it, or mend path.sh" >&2
  exit 1
fi

# Written last, so that an interrupted install or a changed pyproject.toml is installed again.
stamp=$venv/installed
state="$root $(cksum <"$root/pyproject.toml")"
if [[ -f $stamp && $(<"$stamp") == "$state $extras"* ]]; then
  check_gpu "$venv/bin/pyrfn"
  exit 0
fi

python=${PYTHON:-python3}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11, 4))'; then
  echo "$0: pyrfn needs Python 3.11.4 or later; set PYTHON to such an interpreter" >&2
  exit 1
fi
mkdir -p "$venv"
log=$venv/install.log
# A torch that is already there may be the user's own choice.
if [[ ! -x $venv/bin/torchrun ]]; then
  "$python" -I "$root/pyrfn/torch_build.py" constraints >"$venv/constraints.txt"
fi
constraints=()
older=""
if grep -qs . "$venv/constraints.txt"; then
  constraints=(--constraint "$venv/constraints.txt")
  older=", with an older torch that suits this GPU"
fi
if [[ -f $stamp ]]; then
  echo "Bringing $venv up to date, with the extras $extras (see install.log there)" >&2
else
  echo "Installing pyrfn into $venv$older (several GB, a few minutes; see install.log there)" >&2
fi
if ! {
  "$python" -m venv "$venv" &&
    "$venv/bin/python" -m pip install ${constraints[@]+"${constraints[@]}"} \
      --editable "${root}[$extras]"
} >"$log" 2>&1; then
  tail -n 5 "$log" >&2
  echo "$0: the install failed; see $log" >&2
  exit 1
fi
echo "$state $extras" >"$stamp"
check_gpu "$venv/bin/pyrfn"
