#!/usr/bin/env bash
# TAU Urban Acoustic Scenes 2022 Mobile: the recordings of 2020, cut into clips of one second.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare tau2022
