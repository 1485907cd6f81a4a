#!/usr/bin/env bash
# usage: utils/combine_data.sh DEST SOURCE...
# shellcheck source=path.sh
. "$(cd "$(dirname "$0")/.." && pwd)/path.sh"
exec pyrfn data combine "$@"
