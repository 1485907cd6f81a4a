#!/usr/bin/env bash
# Your own data directories for R-Norm: background, enrol, and either dev and test or else probes.
set -euo pipefail
background_dir=''
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

[[ -n $corpus_dir ]] || die "--corpus kaldi needs --corpus-dir, the folder of your data directories"
get_and_prepare kaldi-probes ${background_dir:+--background-dir "$background_dir"}
