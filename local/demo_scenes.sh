#!/usr/bin/env bash
# Synthetic scenes in TAU's layout: 200 training and 270 test clips of one second.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare demo-scenes
