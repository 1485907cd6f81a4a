#!/usr/bin/env bash
# Synthetic words in Speech Commands' layout: 12 training, 2 validation and 8 test speakers.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare demo-words
