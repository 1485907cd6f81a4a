#!/usr/bin/env bash
# usage: utils/split_data.sh [--per-utt] DIR N
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
exec pyrfn data split "$@"
