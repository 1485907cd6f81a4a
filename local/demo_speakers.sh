#!/usr/bin/env bash
# Synthetic speakers in CN-Celeb's layout: 20 for training and 12 for evaluation.
set -euo pipefail
ir_dir='' noise_dir='' reverb_dir=''
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare demo-speakers ${ir_dir:+--ir-dir "$ir_dir"}
prepare_sounds noise "$noise_dir"
prepare_sounds reverb "$reverb_dir"
