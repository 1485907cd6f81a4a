# shellcheck shell=bash disable=SC2154,SC2034  # the variables are those of the step that sources it
# What every step shares. Source it after the step's defaults, with its arguments in "$@".

nj=1 cmd='' trust_code=false trust=''
few_utterances=500 # below this, starting jobs on this machine takes longer than the work
help_message+="
  --nj N, --cmd LAUNCHER  share the work among N jobs where it can be shared, and start them with
                          one of Kaldi's launchers, such as run.pl or slurm.pl
  --trust-code true       let the files name your own classes"

# shellcheck source=path.sh
. "$(cd "$(dirname "$0")/.." && pwd)/path.sh" # the recipe's own, as in Kaldi
# shellcheck source=utils/parse_options.sh
. "$PYRFN_ROOT/utils/parse_options.sh"
# shellcheck source=utils/launch.sh
. "$PYRFN_ROOT/utils/launch.sh"
# shellcheck source=utils/with_lock.sh
. "$PYRFN_ROOT/utils/with_lock.sh"

die() {
  echo "$0: $*" >&2
  exit 1
}

usage() {
  echo "$help_message" >&2
  exit 1
}

[[ $nj =~ ^[1-9][0-9]{0,5}$ ]] || die "--nj takes a whole number from 1 up, not '$nj'"

# Set $options to the named ones of the step's options, as pyrfn takes them.
pass_on() {
  local name
  options=()
  for name; do
    case ${!name} in
      '' | false) ;;
      true) options+=("--${name//_/-}") ;;
      *) options+=("--${name//_/-}=${!name}") ;;
    esac
  done
}

# End the step with one job: here and now, or through $cmd with its log in FOLDER/log.
# usage: one_job NAME FOLDER GPUS COMMAND...
one_job() {
  local name=$1 log=$2/log/$1 needs=''
  (($3 == 0)) || needs="--gpu $3"
  shift 3
  [[ -n $cmd ]] || exec "$@"
  launch "$cmd" 1 "$needs" "$log.JOB.log" "$@"
  echo "$0: $name is done; its log is $log.1.log"
}

gpus_for() {
  if [[ $1 == cuda ]]; then echo 1; else echo 0; fi
}
