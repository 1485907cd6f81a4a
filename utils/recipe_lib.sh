# shellcheck shell=bash disable=SC2154  # the variables are the options in utils/options.txt
# What every run.sh shares, so that each can read as its stages alone. Source it with $recipe set.

# shellcheck source=utils/declare_options.sh
. "$(dirname "${BASH_SOURCE[0]}")/declare_options.sh"
# shellcheck source=utils/launch.sh
. "$(dirname "${BASH_SOURCE[0]}")/launch.sh"
# shellcheck source=utils/with_lock.sh
. "$(dirname "${BASH_SOURCE[0]}")/with_lock.sh"

die() {
  echo "$0: $*" >&2
  exit 1
}

# Whether stage $1 is to run. If so, announce it as $2.
stage_runs() {
  ((stage <= $1 && $1 <= stop_stage)) && _a_stage_ran=true && echo "$(date +%T) Stage $1: $2" >&2
}

# The command as it was typed, for the report.
typed_command() {
  local line=./run.sh word
  for word; do
    if [[ $word =~ ^[[:alnum:]_./+=:,-]+$ ]]; then
      line+=" $word"
    elif [[ $word =~ [\"\$\`\\!] ]]; then
      line+=" '${word//\'/\'\\\'\'}'"
    else
      line+=" \"$word\""
    fi
  done
  echo "$line"
}

# Check the options that the shell reads, move to the recipe's folder, and install pyrfn if need be.
start_recipe() {
  local name cards
  (($# == 0)) || die "unexpected argument '$1'; put a list in quotes: --method \"vanilla rfn\""
  cards=$(nvidia-smi -L 2>/dev/null | grep -c '^GPU' || true)
  [[ -z ${CUDA_VISIBLE_DEVICES+set} ]] || cards=$((cards ? $(wc -w <<<"${CUDA_VISIBLE_DEVICES//,/ }") : 0))
  [[ -n $ngpu ]] || ngpu=$((cards > 0))
  if [[ -z $nj ]]; then
    nj=$(env -u OMP_NUM_THREADS nproc | awk '{ print ($1 < 4 ? $1 : 4) }')
    [[ ! $ngpu =~ ^[1-9][0-9]{0,5}$ ]] || nj=$((cards / ngpu > nj ? cards / ngpu : nj))
    _nj_is_default=true
  fi
  for name in stage stop_stage nj ngpu; do
    [[ ${!name} =~ ^(0|[1-9][0-9]{0,5})$ ]] || die "--${name/_/-} takes a whole number, not '${!name}'"
  done
  ((stage <= stop_stage)) || die "nothing lies between --stage $stage and --stop-stage $stop_stage"
  ((nj > 0)) || die "--nj must be at least 1"
  [[ -n $corpus || -z $corpus_dir ]] || die "--corpus-dir needs --corpus, to say what it holds"
  [[ -z ${unlabelled_dir:-} || -n $teacher ]] || die "--unlabelled-dir is for --teacher"
  [[ -z ${images:-} || -f $images ]] || die "--images $images: no such file"

  for name in "${path_options[@]}"; do
    [[ -z ${!name} || ${!name} == /* ]] || printf -v "$name" %s "$PWD/${!name}"
  done
  [[ $table != *.y*ml || $table == /* ]] || table=$PWD/$table
  # shellcheck disable=SC2034  # it is read by name
  typed_in=$PWD
  cd "$(dirname "$0")" || exit 1
  work_dir=${work_dir:-$PWD}
  # shellcheck source=path.sh
  . ./path.sh
  # shellcheck source=egs/asc/cmd.sh
  . ./cmd.sh
  utils/setup_env.sh
  trap _finish EXIT
}

# A failed run does not stop the others, so the recipe's error comes last.
_finish() {
  local status=$?
  ((status == 0)) || exit "$status"
  [[ $dry_run == true || -n $_a_stage_ran || $stage -le 5 ]] ||
    die "this command has no stage from $stage on; stage 6 needs --figure"
  [[ -z $_a_job_failed ]] || exit 1
}

# Set $corpus to the name of the corpus's folder in data/, $data to that folder, and $script to its
# script in local/. $stage becomes 0 if the corpus must be prepared, and 2 if it need not be. From
# --stage 2 on, the options that were left empty get the values that it was prepared with.
choose_corpus() {
  local name line chosen words=()
  for name in "${corpus_options[@]}"; do words+=("--${name//_/-}=${!name}"); done
  _typed_corpus=$corpus _typed_stage=$stage
  chosen=$(pyrfn plan corpus --task "$recipe" --stage "$stage" --dry-run "$dry_run" \
    "${words[@]}" "$corpus" "$work_dir/data") || exit
  while IFS= read -r line; do
    printf -v "${line%%=*}" %s "${line#*=}"
  done <<<"$chosen"
  data=$work_dir/data/$corpus
}

# Stages 0 and 1: call a script of local/ with the corpus's options, unless they are not to run.
# usage: prepare_corpus SCRIPT DOWNLOADS DATA
prepare_corpus() {
  [[ $dry_run == false ]] && ((stage <= 1 || _typed_stage <= 1)) || return 0
  if ((stage <= 1)); then
    # Before a download, refuse wrong options and a disk that is too small for the whole command.
    ! _downloads || ((stop_stage < 2)) || _plan --download true
    given_options stage stop_stage "${corpus_options[@]}"
    with_lock "$work_dir/data/.$corpus.lock" \
      "$1" --task "$recipe" --corpus "${_typed_corpus:-$corpus}" "${options[@]}" "${@:2}"
  fi
  ((stop_stage < 1)) || echo "$corpus" >"$work_dir/data/last_corpus"
}

_downloads() {
  [[ -z $corpus_dir && $corpus != demo && ! -f $data/corpus.json ]]
}

_plan() {
  local here=false
  [[ ${cuda_cmd:-} != *run.pl* ]] || here=true
  given_options "${plan_options[@]}" recipe command typed_in defaults encoder
  pyrfn plan make "${options[@]}" --local "$here" "$@" conf "$work_dir" "$corpus"
}

# Set $plan to a new folder that lists the jobs which are ready. A dry run ends here.
make_plan() {
  local download=false
  if [[ $dry_run == true ]]; then
    ! _downloads || download=true
    _plan --download "$download"
    exit
  fi
  ((stop_stage >= 2)) || exit 0
  # A method may need features of its own, and those that exist are not computed again.
  ((stage != 3)) || stage=2
  plan=$(_plan)
}

# Set $count to the length of one of the plan's lists. Jobs that have ended may have added to it.
count_list() {
  [[ -z $_lists_are_old ]] || pyrfn plan update "$plan" || exit
  _lists_are_old=''
  [[ -f $plan/$1.tsv ]] || die "there is no list '$1'; see docs/recipes.md"
  count=$(tail -n +2 "$plan/$1.tsv" | wc -l)
}

# Say how much training is left.
announce_training() {
  local count all
  count_list runs
  all=$count
  count_list untrained
  echo "$count of $all runs to train" >&2
}

# Call a step for each line of a list, which is kept as $plan/LIST.tsv. A word that names a column,
# such as RUN_DIR, takes that line's value. docs/recipes.md has the lists.
# With --cmd each line is a job, and one that fails does not stop the recipe. Without, they run here.
# usage: for_each LIST [--cmd LAUNCHER] COMMAND WORD...
for_each() {
  local list=$1 count line log
  shift
  count_list "$list"
  if [[ $1 == --cmd ]]; then
    log=$(basename "$3" .sh)
    [[ $list != adapted_untested ]] || log+=_adapted
    _launch_list "$2" "$log" utils/run_line.sh "$plan/$list.tsv" JOB "${@:3}"
    return
  fi
  for ((line = 1; line <= count; line++)); do
    utils/run_line.sh "$plan/$list.tsv" "$line" "$@" || exit
    _lists_are_old=true
  done
}

# Call a step once, with the whole list, unless that is empty.
# usage: for_all LIST COMMAND WORD...
for_all() {
  local count
  count_list "$1"
  ((count > 0)) || return 0
  "${@:2}" "$plan/$1.tsv" || exit
  _lists_are_old=true
}

# As for_each, but each job gets the whole list, its own number and the number of jobs, and works
# through its share in one process. That pays where a line is short work.
# usage: share_out LIST --cmd LAUNCHER COMMAND WORD...
share_out() {
  local list=$1 count
  count_list "$list"
  [[ $3 != *run.pl* && -n $_nj_is_default ]] || count=$((count < nj ? count : nj))
  _launch_list "$3" "$list" "${@:4}" "$plan/$list.tsv" JOB "$count"
}

# usage: _launch_list LAUNCHER LOG_NAME COMMAND WORD...      with $list and $count set
_launch_list() {
  local needs
  needs=$(<"$plan/$list.needs")
  ((count > 0)) || return 0
  # A queue has its own limits, and so has run.pl for GPUs, unless --nj asks for fewer jobs.
  if [[ $1 == *run.pl* ]] && ! [[ -n $_nj_is_default && $needs == *--gpu* ]]; then
    needs+=" --max-jobs-run $nj"
  fi
  launch "$1" "$count" "$needs" "$plan/log/$2.JOB.log" "${@:3}" || _a_job_failed=true
  _lists_are_old=true
}

_a_stage_ran='' _a_job_failed='' _nj_is_default='' _lists_are_old=''
# shellcheck disable=SC2034  # these are read by name
command=$(typed_command "$@") defaults='' encoder=''
declare_options "*:* $recipe *"
