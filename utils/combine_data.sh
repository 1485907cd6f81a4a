#!/usr/bin/env bash
# usage: utils/combine_data.sh DEST SOURCE...
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
exec pyrfn data combine "$@"
