#!/usr/bin/env bash
# Your own recordings. --corpus, or else DATA's name, says how they are kept: folder (in folders, or
# listed in a CSV file), kaldi (as data directories), or module:Class (as your own class reads them).
set -euo pipefail
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

name=${data##*/}
get_and_prepare "${corpus:-$name}" "${name//_/-}"
