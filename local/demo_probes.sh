#!/usr/bin/env bash
# Synthetic speakers for R-Norm: 30 in the background, 16 clients, and 8 who are not enrolled.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare demo-probes
