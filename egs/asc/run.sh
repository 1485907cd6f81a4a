#!/usr/bin/env bash
# Acoustic scene classification on devices never seen in training, after Kim et al., "Domain
# Generalization with Relaxed Instance Frequency-wise Normalization". Figures: RESULTS.md.
# shellcheck disable=SC2034,SC2154  # utils/options.txt declares the options
set -euo pipefail

recipe=asc
help_message='usage: ./run.sh [options]
Stages:     0 corpus, 1 data directories, 2 features, 3 train, 4 test, 5 report
Corpora:    demo (the default), esc10, esc10_mild, tau2020 (also dcase2021), tau2022,
            or your own recordings: folder, kaldi (see docs/own-data.md)
Backbones:  bcresnet1 (the default), bcresnet8 or any width, cpresnet, cpmobile, whisper_tiny, ...
Methods:    by default "vanilla rfn"
Tables:     1, 2, severe, methods, benchmark, backbones
'
# shellcheck source=utils/recipe_lib.sh
. "$(dirname "$0")/utils/recipe_lib.sh"
# shellcheck source=utils/parse_options.sh
. "$(dirname "$0")/utils/parse_options.sh"
start_recipe "$@"
choose_corpus
# Part of a sound is still that sound, so no negative is cut off or given a context.
[[ -z $negatives_dir ]] ||
  defaults=$(printf 'augment.negatives.%s ' probability=0.2 cut_share=0 context=0)
[[ -z $teacher || -z $unlabelled_dir ]] || set="distillation.unlabelled=unlabelled $set"

# Stages 0 and 1. Most training clips come from device A, and none from S4, S5 or S6.
prepare_corpus "local/$script.sh" "$work_dir/downloads" "$data"

# One run for each backbone, method and seed.
# for_each calls a step for each job of a list that is ready, with the job's value in place of each
# word in capitals. TRAIN_DIR is $data/train, TEST_DIR is $data/test, and RUN_DIR is
# exp/<corpus>/<backbone>_<method>/seed<k>. Each step can also be called by hand.
make_plan

# Log-Mel spectrograms, shared by all runs that use the same front end.
if stage_runs 2 features; then
  for_all features steps/small_features.sh --cmd "$train_cmd"
  for_each features steps/make_features.sh --nj "$nj" --cmd "$train_cmd" \
    --training TRAINING --trust CLASSES CONFIG DATA_DIR
fi

# RFN goes at the input and after every stage.
# A run that fails does not stop the others: the report names it, and the recipe ends with an error.
if stage_runs 3 train; then
  if [[ -n $tune ]]; then # the trials choose each row's settings, on validation data
    share_out trials --cmd "$cuda_cmd" steps/train_list.sh --force "$force"
  fi
  announce_training
  for_each untrained --cmd "$cuda_cmd" \
    steps/train.sh --seed SEED --force "$force" --trust CLASSES CONFIG TRAIN_DIR RUN_DIR
fi

# The weights after the last epoch are tested, on whole clips from every device.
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
