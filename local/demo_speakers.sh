#!/usr/bin/env bash
# Synthetic speakers in CN-Celeb's layout: 20 for training and 12 for evaluation.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare demo-speakers
