#!/usr/bin/env bash
# ESC-10 through eight impulse responses drawn at random, all at one level.
set -euo pipefail
ir_dir=
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare esc10 --mild ${ir_dir:+--ir-dir "$ir_dir"}
