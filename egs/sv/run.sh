#!/usr/bin/env bash
# Speaker verification in genres never heard in training, after Kim et al., "Domain Generalization
# with Relaxed Instance Frequency-wise Normalization". Figures: RESULTS.md.
# shellcheck disable=SC2034,SC2154  # utils/options.txt declares the options
set -euo pipefail

recipe=sv
help_message='usage: ./run.sh [options]
Stages:     0 corpus, 1 data directories, 2 features, 3 train, 4 test, 5 report
Corpora:    demo (the default), cnceleb, speech_commands, ravdess, librispeech,
            or your own recordings: folder, kaldi (see docs/own-data.md)
Backbones:  fast_resnet34 (the default), ecapa_tdnn, resnet34, whisper_tiny, ...
Methods:    by default "vanilla rfn"
Tables:     4, modern, benchmark, backbones, scoring (the back ends)
'
# shellcheck source=utils/recipe_lib.sh
. "$(dirname "$0")/utils/recipe_lib.sh"
# shellcheck source=utils/parse_options.sh
. "$(dirname "$0")/utils/parse_options.sh"
start_recipe "$@"
choose_corpus
# A folder of sounds turns its augmentation on.
defaults="${noise_dir:+augment.noise.probability=0.5} ${reverb_dir:+augment.reverb.probability=0.3}"

# Stages 0 and 1. The domain is the genre, or in Speech Commands the word. No verified speaker is
# trained on, and $data/test holds the trials.
prepare_corpus "local/$script.sh" "$work_dir/downloads" "$data"

# One run for each backbone, method and seed.
# for_each calls a step for each job of a list that is ready, with the job's value in place of each
# word in capitals. TRAIN_DIR is $data/train, TEST_DIR is $data/test, and RUN_DIR is
# exp/<corpus>/<backbone>_<method>/seed<k>. Each step can also be called by hand.
make_plan

# Log-Mel filter banks.
if stage_runs 2 features; then
  for_all features steps/small_features.sh --cmd "$train_cmd"
  for_each features steps/make_features.sh --nj "$nj" --cmd "$train_cmd" \
    --training TRAINING --trust CLASSES CONFIG DATA_DIR
fi

# AM-Softmax over the training speakers, on random crops, without the held-out genres. The baseline
# subtracts each band's mean from its input; RFN takes the place of that, and follows every stage.
# A run that fails does not stop the others: the report names it, and the recipe ends with an error.
if stage_runs 3 train; then
  if [[ -n $tune ]]; then # the trials choose each row's settings, on validation data
    share_out trials --cmd "$cuda_cmd" steps/train_list.sh --force "$force"
  fi
  announce_training
  for_each untrained --cmd "$cuda_cmd" \
    steps/train.sh --seed SEED --force "$force" --trust CLASSES CONFIG TRAIN_DIR RUN_DIR
fi

# Embeddings, scores and metrics, each a file in the run's folder. For another toolkit's embeddings,
# steps/score.sh does the same.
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
