#!/usr/bin/env bash
# usage: utils/split_data.sh [--per-utt] DIR N
# shellcheck source=path.sh
. "$(cd "$(dirname "$0")/.." && pwd)/path.sh"
exec pyrfn data split "$@"
