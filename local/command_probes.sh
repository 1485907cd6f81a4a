#!/usr/bin/env bash
# Speech Commands for R-Norm. The background is --background-dir, or else all but the test split.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare command-probes
