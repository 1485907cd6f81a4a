#!/usr/bin/env bash
# Speech Commands v0.01: 1,503 training, 189 validation and 189 test speakers.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare speech-commands
