#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/subset_speakers.sh PLAN_DIR
Writes data/<corpus>/train_spk<N> for each number of training speakers in the plan."
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"

pyrfn recipe speaker-subsets "$plan"
