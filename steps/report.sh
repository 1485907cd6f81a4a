#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/report.sh [options] OUT_DIR RESULT_DIR...
       steps/report.sh --plan PLAN_DIR
Compares the results in folders that steps/evaluate.sh, score.sh or normalise_scores.sh wrote. Prints
the tables, and writes OUT_DIR/report.{html,md,tex,csv}. The seeds of one experiment make one row.
  --plan PLAN_DIR         report a recipe's table, with its labels and the paper's figures"
plan=''
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"

[[ -z $plan || $# -gt 0 ]] || exec pyrfn step report -- "$plan"
[[ -z $plan && $# -ge 2 ]] || usage
one_job report "$1" 0 pyrfn step report -- "$@"
