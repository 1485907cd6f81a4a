#!/usr/bin/env bash
# The Free Spoken Digit Dataset: ten digits of six speakers, each of whom is left out in turn.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare fsdd
