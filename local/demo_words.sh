#!/usr/bin/env bash
# Synthetic words in Speech Commands' layout: 12 training, 2 validation and 8 test speakers.
set -euo pipefail
keywords=
ir_dir=
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

get_and_prepare demo-words --keywords "$keywords" ${ir_dir:+--ir-dir "$ir_dir"}
