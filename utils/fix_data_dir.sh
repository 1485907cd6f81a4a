#!/usr/bin/env bash
# usage: utils/fix_data_dir.sh DIR
# shellcheck source=path.sh
. "$(cd "$(dirname "$0")/.." && pwd)/path.sh"
exec pyrfn data fix "$@"
