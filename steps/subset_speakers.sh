#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/subset_speakers.sh CORPUS_DIR N
Writes CORPUS_DIR/train_spk<N>, which holds the clips of Speech Commands' first N training speakers."
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 2)) || usage

exec pyrfn step subset-speakers -- "$@"
