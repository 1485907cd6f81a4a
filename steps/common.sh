# shellcheck shell=bash disable=SC2154  # the variables belong to the step that sources it
# What every step shares. Source it after the defaults, with the step's arguments in "$@".

# shellcheck source=path.sh
. "$(dirname "${BASH_SOURCE[0]}")/../path.sh"
# shellcheck source=utils/parse_options.sh
. "$PYRFN_ROOT/utils/parse_options.sh"

if (($# != 1)); then
  echo "$help_message" >&2
  exit 1
fi
plan=$1
read -ra calls <<<"pyrfn recipe ${family:-}" # egs/rnorm has a family of calls of its own

# Kaldi's launchers hand their words to bash, and replace JOB in them. Written as $'...' with no
# blank and no JOB inside, any path comes out of every one of them as it went in.
for_launcher() {
  local text=$1 code
  if [[ $text =~ ^[[:alnum:]_./+-]+$ && $text != *JOB* ]]; then
    echo "$text"
    return
  fi
  printf "$'"
  for code in $(printf %s "$text" | od -An -v -tx1); do
    if [[ $code =~ ^(2[d-f]|3[0-9]|6[1-9a-f]|7[0-9a])$ ]]; then # - . / 0-9 a-z
      printf %b "\\x$code"
    else
      printf '\\x%s' "$code"
    fi
  done
  printf "'"
}

# Run `pyrfn recipe CALL PLAN JOB [ARGUMENT]` for JOB = 1..COUNT, through $cmd.
# usage: launch CALL COUNT "LAUNCHER OPTIONS" [ARGUMENT]
launch() {
  local call=$1 count=$2 options=$3
  shift 3
  ((count > 0)) || return 0
  # shellcheck disable=SC2086  # as in Kaldi, $cmd is a launcher and its options
  $cmd $options "JOB=1:$count" "$plan/log/$call.JOB.log" \
    "${calls[@]}" "$call" "$(for_launcher "$plan")" JOB "$@"
}
