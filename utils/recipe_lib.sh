# shellcheck shell=bash disable=SC2154  # the variables are the options of the run.sh that sources it
# What every run.sh shares, so that each can read as its stages alone.

die() {
  echo "$0: $*" >&2
  exit 1
}

# Whether stage $1 is to run. If so, announce it as $2.
stage_runs() {
  ((stage <= $1 && $1 <= stop_stage)) && echo "$(date +%T) Stage $1: $2" >&2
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
  local name
  (($# == 0)) || die "unexpected argument '$1'; put a list in quotes: --method \"vanilla rfn\""
  [[ -n $nj ]] || nj=$(getconf _NPROCESSORS_ONLN | awk '{ print ($1 < 4 ? $1 : 4) }')
  [[ -n $ngpu ]] || ngpu=$(nvidia-smi -L 2>/dev/null | grep -c -m 1 '^GPU' || true)
  for name in stage stop_stage nj ngpu; do
    [[ ${!name} =~ ^(0|[1-9][0-9]{0,5})$ ]] || die "--${name/_/-} takes a whole number, not '${!name}'"
  done
  ((stage <= stop_stage)) || die "nothing lies between --stage $stage and --stop-stage $stop_stage"
  ((stage <= 5)) || [[ $stage == 6 && -n ${figure:-} ]] || die "the last stage is 5, or 6 with --figure"
  [[ -z ${images:-} || $figure == 1 ]] || die "--images is for --figure 1"
  [[ -z ${images:-} || -f $images ]] || die "--images $images: no such file"
  [[ -z ${lambdas:-} || $figure == 3 || ${choose_lambda:-} == true ]] ||
    die "--lambdas is for --figure 3 and --choose-lambda true"
  ((nj > 0)) || die "--nj must be at least 1"
  [[ -n $corpus || -z $corpus_dir ]] || die "--corpus-dir needs --corpus, to say what it holds"

  # Paths mean what they meant where the user typed them.
  for name in work_dir corpus_dir background_dir noise_dir reverb_dir ir_dir sv_run init_from images config; do
    [[ -z ${!name:-} || ${!name} == /* ]] || printf -v "$name" %s "$PWD/${!name}"
  done
  [[ $table != *.y*ml || $table == /* ]] || table=$PWD/$table
  cd "$(dirname "$0")" || exit 1
  work_dir=${work_dir:-$PWD}
  utils/setup_env.sh
}

# Set $plan to a folder that lists the runs asked for. A dry run prints them and ends here.
# usage: make_plan [FAMILY] [OPTION...]     for `pyrfn recipe [FAMILY] plan`
make_plan() {
  [[ $dry_run == true || $stop_stage -ge 2 ]] || exit 0
  local call=(pyrfn recipe plan --figure "${figure:-}" --figure-stage "${figure_stage:-1}"
    --lambdas "${lambdas:-}" --init-from "${init_from:-}")
  [[ ${1:--} == -* ]] || { call=(pyrfn recipe "$1" plan) && shift; }
  plan=$("${call[@]}" "$@" conf "$work_dir" "$corpus" --backbone "$backbone" --method "$method" \
    --seeds "$seeds" --epochs "$epochs" --table "$table" --config "$config" --set "$set" \
    --ngpu "$ngpu" --trust-code "$trust_code" \
    --dry-run "$dry_run" --command "$_command")
  if [[ $dry_run == true ]]; then
    echo "$plan"
    exit 0
  fi
  # A method may need features of its own, and those that exist are not computed again.
  ((stage != 3)) || stage=2
}

# With --choose-lambda true, train RFN with each λ and without each training domain in turn, and add
# the λ that did best on those domains to $set. Finished runs are skipped, as always.
choose_relaxation() {
  [[ $choose_lambda == true ]] && ((stop_stage >= 2)) || return 0
  [[ $dry_run == false ]] || die "--dry-run cannot know the λ that --choose-lambda would choose"
  local best
  echo "$(date +%T) Choosing λ" >&2
  make_plan --choose-lambda --num-speakers "${num_speakers:-}"
  steps/make_features.sh --nj "$nj" --cmd "$train_cmd" "$plan"
  steps/train.sh --nj "$nj" --cmd "$cuda_cmd" --force "$force" "$plan"
  steps/evaluate.sh --nj "$nj" --cmd "$cuda_cmd" "$plan"
  best=$(pyrfn recipe choose-lambda "$plan")
  set+=" methods.rfn.relaxation=$best"
}

_command=$(typed_command "$@")
