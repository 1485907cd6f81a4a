#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/score.sh [options] EMBEDDINGS TRIALS OUT_DIR
Scores any toolkit's embeddings, and writes scores, metrics.json and det.png into OUT_DIR.
  --train-embeddings FILE  of other speakers: their mean is subtracted, and they are the cohort
  --train-utt2spk FILE     their speakers; the cohort then has one mean embedding a speaker
  --backend NAME           cosine (the default), crops, plda
  --norm NAME              none (the default), znorm, tnorm, ztnorm, snorm, asnorm
  --top N                  the cohort scores that asnorm keeps (default 300)
  --enrol-map FILE         'model utterance...' lines; a model is the mean of their embeddings
  --utt2domain FILE        adds figures by the domain of the test utterance"
train_embeddings='' train_utt2spk='' backend=cosine norm=none top=300 enrol_map='' utt2domain=''
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
# shellcheck source=utils/recipe_lib.sh
. "$PYRFN_ROOT/utils/recipe_lib.sh"
# shellcheck source=utils/parse_options.sh
. "$PYRFN_ROOT/utils/parse_options.sh"

(($# == 3)) || die "$help_message"
embeddings=$1 trials=$2 out=$3
[[ $norm =~ ^(none|(z|t|zt|s|as)norm)$ ]] || die "unknown --norm '$norm'; see --help"
[[ $norm == none || -n $train_embeddings ]] || die "--norm $norm needs --train-embeddings"

scoring=(${enrol_map:+--enrol-map "$enrol_map"})
case $backend in
  cosine) scoring+=(${train_embeddings:+--mean "$train_embeddings"}) ;;
  crops) scoring+=(--crops ${train_embeddings:+--mean "$train_embeddings"}) ;;
  plda)
    [[ -n $train_embeddings && -n $train_utt2spk ]] ||
      die "--backend plda needs --train-embeddings and --train-utt2spk"
    pyrfn train-plda "$train_embeddings" "$train_utt2spk" "$out/plda.safetensors"
    scoring+=(--plda "$out/plda.safetensors")
    ;;
  *) die "unknown --backend '$backend'; the choices are: cosine, crops, plda" ;;
esac

if [[ $norm == none ]]; then
  pyrfn score "${scoring[@]}" "$embeddings" "$trials" "$out/scores"
else
  cohort=(--cohort "$train_embeddings" ${train_utt2spk:+--cohort-utt2spk "$train_utt2spk"})
  [[ $norm != asnorm ]] || cohort+=(--top "$top")
  pyrfn score "${scoring[@]}" "$embeddings" "$trials" "$out/scores.raw"
  pyrfn normalize "$norm" "${scoring[@]}" "${cohort[@]}" --embeddings "$embeddings" \
    "$out/scores.raw" "$out/scores"
fi
pyrfn metrics ${utt2domain:+--utt2domain "$utt2domain"} --bootstrap 1000 \
  --plot "$out/det.png" --out "$out/metrics.json" "$out/scores" "$trials"
