#!/usr/bin/env bash
# ESC-10 through the eight most coloured impulse responses: 320 training and 720 test clips.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare esc10
