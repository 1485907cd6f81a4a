#!/usr/bin/env bash
# RAVDESS: enrolment on neutral speech, and tests on emotional speech and song.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare ravdess
