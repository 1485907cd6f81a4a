# shellcheck shell=bash
# Declares the options of utils/options.txt for utils/parse_options.sh, and adds them to the help.

corpus_options=() plan_options=() path_options=()

# usage: declare_options PATTERN      such as "*:* asc *", which a heading must match
declare_options() {
  local line heading='' name argument
  while IFS= read -r line; do
    [[ $line != \[* ]] || heading="${line:1:-1} "
    # shellcheck disable=SC2053  # it is a pattern
    [[ $heading == $1 && $line =~ ^\ +--([a-z-]+)\ ([^ ]+) ]] || continue
    name=${BASH_REMATCH[1]//-/_} argument=${BASH_REMATCH[2]}
    help_message+=$'\n'$line
    printf -v "$name" %s ''
    [[ $argument != true ]] || printf -v "$name" false
    [[ ! $line =~ \(default\ ([0-9]+)\) ]] || printf -v "$name" %s "${BASH_REMATCH[1]}"
    [[ ! $argument =~ ^(DIR|RUN_DIR|YAML|JSON)$ ]] || path_options+=("$name")
    [[ $heading != *corpus*:* ]] || corpus_options+=("$name")
    [[ $heading != *plan*:* ]] || plan_options+=("$name")
  done <"$(dirname "${BASH_SOURCE[0]}")/options.txt"
}

# Set $options to those of the named variables that have a value, each as `--name value`.
given_options() {
  local name
  options=()
  for name; do
    [[ -z ${!name:-} ]] || options+=("--${name//_/-}" "${!name}")
  done
}
