#!/usr/bin/env bash
# shellcheck disable=SC2154  # common.sh sets few_utterances
set -euo pipefail
help_message="usage: steps/small_features.sh [options] LIST
Does the work of steps/make_features.sh for each small data directory in a plan's list. One process
serves them all, since importing torch takes longer than their features do. With a launcher other
than run.pl it does nothing, so that the work stays off a cluster's login node."
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 1)) || usage

[[ ${cmd:-run.pl} != *run.pl* ]] || exec pyrfn step features-list --below "$few_utterances" -- "$1"
