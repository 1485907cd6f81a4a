# shellcheck shell=bash disable=SC2154  # the variables belong to the step that sources it
# What every step shares. Source it after the defaults, with the step's arguments in "$@".

# shellcheck source=path.sh
. "$(dirname "${BASH_SOURCE[0]}")/../path.sh"
# shellcheck source=utils/parse_options.sh
. "$PYRFN_ROOT/utils/parse_options.sh"
# shellcheck source=utils/launch.sh
. "$PYRFN_ROOT/utils/launch.sh"

if (($# != 1)); then
  echo "$help_message" >&2
  exit 1
fi
plan=$1
read -ra calls <<<"pyrfn recipe ${family:-}" # egs/rnorm has a family of calls of its own

# Run `pyrfn recipe CALL PLAN JOB [ARGUMENT]` for JOB = 1..COUNT, through $cmd.
# usage: launch_call CALL COUNT "LAUNCHER OPTIONS" [ARGUMENT]
launch_call() {
  launch "$cmd" "$2" "$3" "$plan/log/$1.JOB.log" "${calls[@]}" "$1" "$plan" JOB "${@:4}"
}
