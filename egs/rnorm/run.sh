#!/usr/bin/env bash
# Regression score normalisation, after Vandyke, Wagner and Goecke, "R-Norm: Improving Inter-Speaker
# Variability Modelling at the Score Level". Figures: RESULTS.md.
# shellcheck disable=SC2034,SC2154  # utils/options.txt declares the options
set -euo pipefail

recipe=rnorm
help_message='usage: ./run.sh [options]
Stages:     0 corpus, 1 data directories, 2 features, 3 UBM, 4 scores, 5 report
Corpora:    demo (the default), speech_commands, librispeech, or your own: kaldi (see docs/rnorm.md)
Backbones:  gmm_ubm (the default), embeddings
Methods:    by default "none rnorm"; also znorm, tnorm, snorm, asnorm, standardise
Tables:     1 (the paper, with controls)
'
# shellcheck source=utils/recipe_lib.sh
. "$(dirname "$0")/utils/recipe_lib.sh"
# shellcheck source=utils/parse_options.sh
. "$(dirname "$0")/utils/parse_options.sh"
start_recipe "$@"
choose_corpus
defaults="task=score_normalisation"

# Stages 0 and 1 write $data/{background,enrol,dev,test}. The development probes are more audio of
# the enrolled speakers, which official trial lists do not allow for.
prepare_corpus "local/$script.sh" "$work_dir/downloads" "$data"

# One run for each backbone, method and seed. for_each calls a step for each job of a list that is
# ready, with the job's value in place of each word in capitals. Runs share their SYSTEM_DIR.
make_plan

# 12 MFCCs, the log energy and their deltas, of the loud frames.
if stage_runs 2 features; then
  for_each features steps/make_features.sh --nj "$nj" --cmd "$train_cmd" CONFIG DATA_DIR
fi

# k-means and then EM, once it is checked that no two sets share audio.
if stage_runs 3 "background model"; then
  for_each untrained steps/train_ubm.sh --nj "$nj" --cmd "$train_cmd" --seed SEED \
    --force "$force" CONFIG "$data" SYSTEM_DIR
fi

# MAP-adapted clients, and top-C scores of every probe against every client. R-Norm learns a map from
# the development probes' score vectors to ideal ones, and applies it to each test probe's.
if stage_runs 4 scores; then
  for_each unscored steps/score_probes.sh --nj "$nj" --cmd "$train_cmd" --seed SEED \
    --sv-run "$sv_run" --device DEVICE --force "$force" --trust-code "$trust_code" \
    CONFIG "$data" SYSTEM_DIR
  for_each untested --cmd "$train_cmd" steps/normalise_scores.sh --seed SEED \
    CONFIG "$data" SYSTEM_DIR RUN_DIR
fi

if stage_runs 5 report; then
  steps/report.sh --plan "$plan"
fi
