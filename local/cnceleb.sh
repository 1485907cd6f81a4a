#!/usr/bin/env bash
# CN-Celeb 1: 797 training speakers, and 3,484,292 trials of 196 enrolled ones.
set -euo pipefail
ir_dir='' noise_dir='' reverb_dir=''
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare cnceleb ${ir_dir:+--ir-dir "$ir_dir"}
prepare_sounds noise "$noise_dir"
prepare_sounds reverb "$reverb_dir"
