# shellcheck shell=bash disable=SC2154  # the variables are the options of the run.sh that sources it
# What every run.sh shares, so that each can read as its stages alone.

# shellcheck source=utils/launch.sh
. "$(dirname "${BASH_SOURCE[0]}")/launch.sh"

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

# Check the common options, install pyrfn if need be, and move to the recipe's folder.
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
  [[ -z ${images:-} || $figure == 1 ]] || die "--images is for --figure 1"
  [[ -z ${images:-} || -f $images ]] || die "--images $images: no such file"
  [[ -z ${lambdas:-} || $figure == 3 || ${choose_lambda:-} == true ]] ||
    die "--lambdas is for --figure 3 and --choose-lambda true"
  [[ ${tune:-1} =~ ^[1-9][0-9]{0,5}$ ]] || die "--tune takes a number of trials, not '$tune'"
  [[ -z ${tune_by:-} || -n $tune ]] || die "--tune-by is for --tune"
  [[ -z ${unlabelled_dir:-} || -n $teacher ]] || die "--unlabelled-dir is for --teacher"
  ((nj > 0)) || die "--nj must be at least 1"
  [[ -n $corpus || -z $corpus_dir ]] || die "--corpus-dir needs --corpus, to say what it holds"

  # Paths mean what they meant where the user typed them.
  for name in work_dir corpus_dir target_dir background_dir noise_dir reverb_dir negatives_dir \
    unlabelled_dir ir_dir sv_run init_from images config; do
    [[ -z ${!name:-} || ${!name} == /* ]] || printf -v "$name" %s "$PWD/${!name}"
  done
  [[ $table != *.y*ml || $table == /* ]] || table=$PWD/$table
  _typed_in=$PWD
  cd "$(dirname "$0")" || exit 1
  work_dir=${work_dir:-$PWD}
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

# The options that choose the runs, for `pyrfn table plan`.
_plan() {
  local name options=(--command "$_command" --typed-in "$_typed_in") here=false status=0
  for name in recipe backbone method seeds epochs table config set num_speakers init_from sv_run \
    teacher figure figure_stage lambdas unseen_domains tune tune_by adapt ngpu nj trust_code dry_run \
    allow_heard defaults; do
    [[ -z ${!name:-} ]] || options+=("--${name//_/-}" "${!name}")
  done
  [[ ${cuda_cmd:-} != *run.pl* ]] || here=true
  options+=(conf "$work_dir" "$corpus" --local "$here" "$@")
  pyrfn table plan "${options[@]}" --may-install true || status=$?
  ((status == 3)) || return "$status"
  utils/setup_env.sh onnx,pretrained && pyrfn table plan "${options[@]}"
}

# Whether stage 0 would download the corpus.
_downloads() {
  [[ -z $corpus_dir && $corpus != demo && ! -f $work_dir/data/$corpus/corpus.json ]]
}

# Before a download, refuse wrong options and a disk that is too small for the whole command.
check_room() {
  ! _downloads || ((stop_stage < 2)) || _plan --download true
}

# Set $plan to a folder that holds the settings of each row asked for. A dry run ends here.
make_plan() {
  local download=false
  if [[ $dry_run == true ]]; then
    ! _downloads || download=true
    _plan --download "$download"
    exit
  fi
  ((stop_stage >= 2)) || exit 0
  plan=$(_plan "$@")
  # A method may need features of its own, and those that exist are not computed again.
  ((stage != 3)) || stage=2
}

# Call a step for each line of one of the plan's lists, which is kept as $plan/LIST.tsv. A word that
# names a column, such as RUN_DIR, takes that line's value. docs/recipes.md has the lists.
# With --cmd each line is a job, and one that fails does not stop the recipe. Without, they run here.
# usage: for_each LIST [--cmd LAUNCHER] COMMAND WORD...
for_each() {
  local list=$1 waiting count needs line again=false suffix=''
  shift
  [[ $list != adapted_untested ]] || suffix=_adapted
  [[ $list != untrained ]] || again=$force
  waiting=$(pyrfn table list --force "$again" -- "$plan" "$list") || exit
  read -r count needs <<<"$waiting"
  if [[ $1 != --cmd ]]; then
    for ((line = 1; line <= count; line++)); do
      utils/run_line.sh "$plan/$list.tsv" "$line" "$@" || exit
    done
    return
  fi
  # A queue has its own limits, and so has run.pl for GPUs, unless --nj asks for fewer jobs.
  if [[ $2 == *run.pl* ]] && ! [[ -n $_nj_is_default && $needs == *--gpu* ]]; then
    needs+=" --max-jobs-run $nj"
  fi
  launch "$2" "$count" "$needs" "$plan/log/$(basename "$3" .sh)$suffix.JOB.log" \
    utils/run_line.sh "$plan/$list.tsv" JOB "${@:3}" || _a_job_failed=true
}

# With --adapt, adapt each trained run to unlabelled audio of the unseen domains, and test it again.
adapt_runs() {
  [[ -n $adapt ]] || return 0
  for_each unadapted --cmd "$cuda_cmd" \
    steps/adapt.sh --method METHOD --device DEVICE --trust CLASSES RUN_DIR ADAPT_DIR ADAPTED_DIR
  for_each adapted_untested --cmd "$cuda_cmd" steps/evaluate.sh --device DEVICE --trust CLASSES \
    --allow-heard "${allow_heard:-false}" ADAPTED_DIR TEST_DIR ADAPTED_DIR
}

# With --choose-lambda true, train RFN with each λ and without each training domain in turn, and add
# the λ that did best on those domains to $set. Finished runs are skipped, as always.
choose_relaxation() {
  [[ $choose_lambda == true ]] && ((stop_stage >= 2)) || return 0
  [[ $dry_run == false ]] || die "--dry-run cannot know the λ that --choose-lambda would choose"
  local best
  echo "$(date +%T) Choosing λ" >&2
  make_plan --choose-lambda true
  for_each features steps/make_features.sh --nj "$nj" --cmd "$train_cmd" \
    --training TRAINING --trust CLASSES CONFIG DATA_DIR
  for_each untrained --cmd "$cuda_cmd" steps/train.sh --seed SEED --trust CLASSES CONFIG TRAIN_DIR RUN_DIR
  for_each untested --cmd "$cuda_cmd" steps/evaluate.sh --device DEVICE --trust CLASSES RUN_DIR TEST_DIR RUN_DIR
  best=$(pyrfn table choose-lambda "$plan")
  set+=" methods.rfn.relaxation=$best"
}

# With --tune N, train every row's trials, so that make_plan can give each row its best settings.
# A trial is short, so a job trains several and starts Python once.
run_trials() {
  [[ -n $tune ]] && ((stop_stage >= 2)) || return 0
  local waiting count needs
  echo "$(date +%T) Tuning; the runs of the chosen settings come after these trials" >&2
  make_plan --trials true
  for_each subsets steps/subset_speakers.sh "$work_dir/data/$corpus" SPEAKERS
  for_each features steps/make_features.sh --nj "$nj" --cmd "$train_cmd" \
    --training TRAINING --trust CLASSES CONFIG DATA_DIR
  ((stop_stage >= 3)) || exit 0
  waiting=$(pyrfn table list --force "$force" -- "$plan" untrained) || exit
  read -r count needs <<<"$waiting"
  [[ $cuda_cmd != *run.pl* && -n $_nj_is_default ]] || count=$((count < nj ? count : nj))
  launch "$cuda_cmd" "$count" "$needs" "$plan/log/tune.JOB.log" \
    steps/train_list.sh "$plan/untrained.tsv" JOB "$count"
}

_a_stage_ran='' _a_job_failed='' _nj_is_default=''
_command=$(typed_command "$@")
