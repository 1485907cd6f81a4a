#!/usr/bin/env bash
# Speech Commands as a verification task. It trains on --background-dir, or else on all but the
# corpus's test split.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare command-speakers
