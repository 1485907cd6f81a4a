#!/usr/bin/env bash
# LibriSpeech across chapters: for verification, or with --task rnorm for R-Norm.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare librispeech
