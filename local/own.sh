#!/usr/bin/env bash
# Your own recordings. DATA's name says how they are kept: folder (in folders, or listed in a CSV
# file) or kaldi (as data directories).
set -euo pipefail
task='' unseen_domains='' ir_dir='' noise_dir='' reverb_dir=''
# shellcheck source=local/common.sh
. "$(dirname "$0")/common.sh"

[[ -n $corpus_dir ]] || die "--corpus ${data##*/} needs --corpus-dir, which holds your recordings"
[[ -e $corpus_dir ]] || die "--corpus-dir $corpus_dir: no such file or folder"
if stage_runs 1 "data directories"; then
  pyrfn corpus prepare "${data##*/}" --task "$task" --unseen-domains "$unseen_domains" \
    ${ir_dir:+--ir-dir "$ir_dir"} "$corpus_dir" "$data"
fi
prepare_sounds noise "$noise_dir"
prepare_sounds reverb "$reverb_dir"
