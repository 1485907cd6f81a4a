#!/usr/bin/env bash
# TAU Urban Acoustic Scenes 2020 Mobile: 13,962 training clips from devices A to S3, and 2,968 test
# clips from A to S6. An older release of the lists has 13,965 and 2,970.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare tau2020
