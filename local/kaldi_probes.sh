#!/usr/bin/env bash
# Your own data directories for R-Norm: background, enrol, and either dev and test or else probes.
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare kaldi-probes
