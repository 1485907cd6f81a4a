# shellcheck shell=bash disable=SC2034,SC2154  # utils/options.txt declares the options
# What every corpus's script shares.

help_message="usage: $0 [options] DOWNLOADS DATA
Stage 0 gets the corpus into DOWNLOADS, unless --corpus-dir has it. Stage 1 writes its data
directories into DATA. A corpus refuses an option that it has no use for.
  --stage N, --stop-stage N
  --task RECIPE        asc, kws, sv or rnorm, for a corpus that serves several"
stage=0 stop_stage=1 task='' corpus=''

# shellcheck source=path.sh
. "$(cd "$(dirname "$0")/.." && pwd)/path.sh"
# shellcheck source=utils/declare_options.sh
. "$PYRFN_ROOT/utils/declare_options.sh"
declare_options "corpus*:*"
# shellcheck source=utils/parse_options.sh
. "$PYRFN_ROOT/utils/parse_options.sh"

die() {
  echo "$0: $*" >&2
  exit 1
}

(($# == 2)) || die "$help_message"
[[ -z $corpus_dir || -e $corpus_dir ]] || die "--corpus-dir $corpus_dir: no such folder or file"
downloads=$1 data=$2

# Stages 0 and 1 of the corpus NAME, whose download is kept in DOWNLOADS/FOLDER.
# usage: get_and_prepare NAME [FOLDER]
get_and_prepare() {
  local source=${corpus_dir:-$downloads/${2:-$1}}
  if [[ -z $corpus_dir ]] && ((stage <= 0)); then
    echo "$(date +%T) Stage 0: get the corpus" >&2
    pyrfn corpus get --task "$task" "$1" "$source"
  fi
  if ((stage <= 1 && stop_stage >= 1)); then
    echo "$(date +%T) Stage 1: data directories" >&2
    given_options task "${corpus_options[@]}"
    pyrfn corpus prepare "${options[@]}" "$1" "$source" "$data"
  fi
}
