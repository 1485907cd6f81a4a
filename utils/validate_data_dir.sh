#!/usr/bin/env bash
# usage: utils/validate_data_dir.sh [--no-wav] [--no-spk-sort] DIR
# shellcheck source=path.sh
. "$(cd "$(dirname "$0")/.." && pwd)/path.sh"
exec pyrfn data validate "$@"
