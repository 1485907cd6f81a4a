# shellcheck shell=bash
# What every corpus script shares. Source it after the script's own defaults.

stage=0
stop_stage=1
corpus_dir=
help_message="usage: $0 [--stage N] [--stop-stage N] [--corpus-dir DIR] [...] DOWNLOADS DATA
Stage 0 gets the corpus into DOWNLOADS, unless --corpus-dir has it. Stage 1 writes DATA/{train,test}."

# shellcheck source=path.sh
. "$(dirname "${BASH_SOURCE[0]}")/../path.sh"
# shellcheck source=utils/recipe_lib.sh
. "$PYRFN_ROOT/utils/recipe_lib.sh"
# shellcheck source=utils/parse_options.sh
. "$PYRFN_ROOT/utils/parse_options.sh"

(($# == 2)) || die "$help_message"
downloads=$1
data=$2

# usage: get_and_prepare NAME [OPTION...]     NAME and the options are `pyrfn corpus prepare`'s
get_and_prepare() {
  local name=$1
  shift
  [[ -z $corpus_dir || -d $corpus_dir ]] || die "--corpus-dir $corpus_dir: no such folder"
  if [[ -z $corpus_dir ]] && stage_runs 0 "get the corpus"; then
    pyrfn corpus get "$name" "$downloads/$name"
  fi
  if stage_runs 1 "data directories"; then
    pyrfn corpus prepare "$name" "${corpus_dir:-$downloads/$name}" "$data" "$@"
  fi
}

# List a folder of sounds for augmentation as DATA/NAME, if one is given.
# usage: prepare_sounds NAME FOLDER
prepare_sounds() {
  [[ -z $2 || $stop_stage -lt 1 ]] || pyrfn corpus prepare sounds "$2" "$data/$1"
}
