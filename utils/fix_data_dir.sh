#!/usr/bin/env bash
# usage: utils/fix_data_dir.sh DIR
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
exec pyrfn data fix "$@"
