#!/usr/bin/env bash
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail
help_message="usage: steps/analyse.sh [options] RUN_DIR DATA_DIR
Writes a run's part of a figure into RUN_DIR/analyses.
  --figure 1|2            mutual information (the default), or t-SNE
  --figure-stage N        where Figure 2 looks (default 1; 0 is the input)
  --device cuda           run the network on a GPU"
figure=1 figure_stage=1 device=cpu
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 2)) || usage
[[ $figure == [12] ]] || die "--figure takes 1 or 2, not '$figure'"

pass_on figure figure_stage device trust_code trust
one_job analyse "$1" "$(gpus_for "$device")" pyrfn step analyse "${options[@]}" -- "$@"
