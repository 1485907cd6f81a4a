#!/usr/bin/env bash
# Keyword spotting for speakers never heard in training, after Kim et al., "Domain Generalization
# with Relaxed Instance Frequency-wise Normalization". Figures: RESULTS.md.
# shellcheck disable=SC2034,SC2154  # utils/options.txt declares the options
set -euo pipefail

recipe=kws
help_message='usage: ./run.sh [options]
Stages:     0 corpus, 1 data directories, 2 features, 3 train, 4 test, 5 report
Corpora:    demo (the default), speech_commands (v0.01), speech_commands_v2 (v0.02), fsdd, digits,
            or your own recordings: folder, kaldi (see docs/own-data.md)
Backbones:  cnn_trad_fpool3 (the default), bcresnet1, whisper_tiny, ...
Methods:    by default "vanilla rfn"
Tables:     3, benchmark, backbones, padding, crossgrad
'
# shellcheck source=utils/recipe_lib.sh
. "$(dirname "$0")/utils/recipe_lib.sh"
# shellcheck source=utils/parse_options.sh
. "$(dirname "$0")/utils/parse_options.sh"
start_recipe "$@"
choose_corpus
if [[ -n $negatives_dir ]]; then # a detector, with thresholds from a held-out part of them
  defaults="augment.negatives.probability=0.4" config=${config:-$PWD/conf/spotting.yaml}
fi
if [[ $script == own && -z $backbone$method$table$config$set$teacher$init_from$adapt$tune$figure ]]; then
  encoder=whisper_tiny # your own words get its row too, unless you choose the rows or their settings
fi
[[ -z $teacher || -z $unlabelled_dir ]] || set="distillation.unlabelled=unlabelled $set"

# Stages 0 and 1. The classes are the keywords, other words and silence. The domain is the
# speaker, and no speaker is in two splits.
prepare_corpus "local/$script.sh" "$work_dir/downloads" "$data"

# One run for each backbone, number of speakers, method and seed.
# for_each calls a step for each job of a list that is ready, with the job's value in place of each
# word in capitals. TRAIN_DIR is $data/train or train_spk<N>, TEST_DIR is $data/test, and RUN_DIR is
# exp/<corpus>/<backbone>_<method>/seed<k>. Each step can also be called by hand.
make_plan

# The decoded audio, and MFCCs.
if stage_runs 2 features; then
  for_all features steps/small_features.sh --cmd "$train_cmd"
  for_each features steps/make_features.sh --nj "$nj" --cmd "$train_cmd" \
    --training TRAINING --trust CLASSES CONFIG DATA_DIR
fi

# Each batch is shifted, mixed with noise and turned into MFCCs anew. RFN goes at the input alone.
# A run that fails does not stop the others: the report names it, and the recipe ends with an error.
if stage_runs 3 train; then
  if [[ -n $tune ]]; then # the trials choose each row's settings, on validation data
    share_out trials --cmd "$cuda_cmd" steps/train_list.sh --force "$force"
  fi
  announce_training
  for_each untrained --cmd "$cuda_cmd" \
    steps/train.sh --seed SEED --force "$force" --trust CLASSES CONFIG TRAIN_DIR RUN_DIR
fi

# The final weights are tested on all test speakers, without dropout.
if stage_runs 4 evaluate; then
  # Runs that differ only in how they are tested share one training.
  for_each twins pyrfn step copy-twin --trust CLASSES CONFIG TWIN_DIR RUN_DIR
  evaluate=(steps/evaluate.sh --device DEVICE --allow-heard "$allow_heard" --trust CLASSES)
  for_each untested --cmd "$cuda_cmd" "${evaluate[@]}" RUN_DIR TEST_DIR RUN_DIR
  if [[ -n $adapt ]]; then # to unlabelled audio of the unseen domains
    for_each unadapted --cmd "$cuda_cmd" \
      steps/adapt.sh --method METHOD --device DEVICE --trust CLASSES RUN_DIR ADAPT_DIR ADAPTED_DIR
    for_each adapted_untested --cmd "$cuda_cmd" "${evaluate[@]}" ADAPTED_DIR TEST_DIR ADAPTED_DIR
  fi
fi

if stage_runs 5 report; then
  steps/report.sh --plan "$plan"
fi

if [[ -n $figure ]] && stage_runs 6 analysis; then
  for_each unanalysed --cmd "$cuda_cmd" steps/analyse.sh --figure "$figure" \
    --figure-stage "$figure_stage" --device DEVICE --trust CLASSES RUN_DIR TEST_DIR
  pyrfn step figure "$plan"
fi
