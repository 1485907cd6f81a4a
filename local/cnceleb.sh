#!/usr/bin/env bash
# CN-Celeb 1: 797 training speakers, and 3,484,292 trials of 196 enrolled ones.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare cnceleb
