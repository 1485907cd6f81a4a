#!/usr/bin/env bash
# Speech Commands v0.02.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare speech-commands-v2
