#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/analyse.sh [--nj N] [--cmd LAUNCHER] [--images JSON] PLAN_DIR
Analyses the plan's runs, draws its figure, and adds that to the HTML report."
nj=1
cmd=run.pl
images=''
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"

waiting=$(pyrfn recipe queue "$plan" analyse)
read -r runs needs <<<"$waiting"
jobs=$((runs < nj ? runs : nj))
launch_call analyse "$jobs" "$needs" "$jobs"
pyrfn recipe draw "$plan" ${images:+--images "$images"}
