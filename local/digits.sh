#!/usr/bin/env bash
# Speech Commands' digits to train on, and FSDD's to test on.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare digits
