#!/usr/bin/env bash
# ESC-10 through eight impulse responses drawn at random, all at one level.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare esc10_mild esc10
