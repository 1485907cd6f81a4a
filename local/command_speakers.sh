#!/usr/bin/env bash
# Speech Commands as a verification task. It trains on --background-dir, or else on all but the
# corpus's test split.
set -euo pipefail
background_dir='' ir_dir='' noise_dir='' reverb_dir=''
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare command-speakers ${background_dir:+--background-dir "$background_dir"} \
  ${ir_dir:+--ir-dir "$ir_dir"}
prepare_sounds noise "$noise_dir"
prepare_sounds reverb "$reverb_dir"
