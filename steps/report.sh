#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/report.sh [--family rnorm] PLAN_DIR
Prints the plan's table, and writes it as Markdown, LaTeX, CSV and HTML. Fails if a run is missing."
family=''
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"

"${calls[@]}" report "$plan"
