#!/usr/bin/env bash
# usage: utils/subset_data_dir.sh [--first|--last|--shortest|--per-spk|--speakers] SOURCE N DEST
#        utils/subset_data_dir.sh --utt-list|--spk-list FILE SOURCE DEST
# shellcheck source=path.sh
. "$(cd "$(dirname "$0")/.." && pwd)/path.sh"
exec pyrfn data subset "$@"
