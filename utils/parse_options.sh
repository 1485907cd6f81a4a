# shellcheck shell=bash
# Kaldi's option parsing. Assign defaults, then source this file: `--foo-bar value` sets foo_bar.
# Parsing stops at the first positional argument, and what remains is left in "$@".
#
# Unlike Kaldi's, it never evaluates a value, and --config is an option like any other.

_option_error() {
  echo "$0: $*" >&2
  exit 1
}

while [[ ${1:-} == -* ]]; do
  case $1 in
    -h | --help)
      echo "${help_message:-No help is available.}" >&2
      exit 0
      ;;
    --*=*) _option_error "write '${1%%=*} ${1#*=}' rather than '$1'" ;;
  esac
  _option=${1#--}
  _option=${_option//-/_}
  if ! [[ $_option =~ ^[a-z][a-zA-Z0-9_]*$ && -n ${!_option+declared} ]]; then
    _option_error "unknown option $1; see --help"
  fi
  (($# > 1)) || _option_error "$1 needs a value"
  if [[ ${!_option} =~ ^(true|false)$ && ! $2 =~ ^(true|false)$ ]]; then
    _option_error "$1 takes true or false, not '$2'"
  fi
  [[ $_option != cmd || -n $2 ]] || _option_error "--cmd is empty; is cmd.sh sourced?"
  printf -v "$_option" %s "$2"
  shift 2
done
unset _option
