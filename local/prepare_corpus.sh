# shellcheck shell=bash disable=SC2154  # the variables are the options of the run.sh that sources it
# Stages 0 and 1 of every recipe. Source it after utils/recipe_lib.sh.

# shellcheck source=utils/with_lock.sh
. "$(dirname "${BASH_SOURCE[0]}")/../utils/with_lock.sh"

# The options that say how a corpus is prepared. Those that run.sh declares are handed to it.
corpus_options=(corpus_dir target_dir background_dir ir_dir noise_dir reverb_dir negatives_dir
  unlabelled_dir keywords unseen_domains columns path_pattern)

# Get the corpus and write data/<corpus>/. Afterwards $corpus is that folder's name, $stage is 0 if
# the corpus had to be prepared, and options left empty at --stage 2 have their earlier values.
# usage: prepare_corpus RECIPE
prepare_corpus() {
  local task=$1 typed=$corpus options=() name value key chosen
  _collect_options
  chosen=$(pyrfn corpus choose --task "$task" --stage "$stage" --dry-run "${dry_run:-false}" \
    "${options[@]}" "$typed" "$work_dir/data") || exit
  while IFS= read -r value; do
    printf -v "${value%%=*}" %s "${value#*=}"
  done <<<"$chosen"
  [[ ${dry_run:-false} == false && $stage -le 1 ]] || return 0
  _collect_options
  check_room || exit
  with_lock "$work_dir/data/.$corpus.lock" _get_and_prepare "${typed:-$corpus}"
}

_collect_options() {
  options=()
  for name in "${corpus_options[@]}"; do
    [[ -z ${!name+declared} ]] || options+=("--${name//_/-}=${!name}")
  done
}

_get_and_prepare() {
  [[ -z $corpus_dir || -e $corpus_dir ]] || die "--corpus-dir $corpus_dir: no such folder or file"
  local source=${corpus_dir:-$work_dir/downloads/$key}
  if [[ -z $corpus_dir ]] && stage_runs 0 "get the corpus"; then
    pyrfn corpus get --task "$task" "$1" "$source" || exit
  fi
  if stage_runs 1 "data directories"; then
    pyrfn corpus prepare --task "$task" "${options[@]}" "$1" "$source" "$work_dir/data/$corpus" ||
      exit
    echo "$corpus" >"$work_dir/data/last_corpus"
  fi
}
