#!/usr/bin/env bash
# Keyword spotting for speakers never heard in training, after Kim et al., "Domain Generalization
# with Relaxed Instance Frequency-wise Normalization". Figures: RESULTS.md.
# shellcheck disable=SC2034  # most options are read by utils/recipe_lib.sh
set -euo pipefail

help_message='usage: ./run.sh [options]
  --stage N, --stop-stage N  0 corpus, 1 data directories, 2 features, 3 train, 4 test, 5 report
  --corpus NAME        demo (the default), speech_commands (v0.01), speech_commands_v2 (v0.02),
                       fsdd, digits, or your own: folder, kaldi (see docs/own-data.md), module:Class
  --corpus-dir DIR     your copy of the corpus; without it, the corpus is downloaded
  --unseen-domains "D ..."  never train on these; "each" leaves every domain out in turn
  --columns "ROLE=NAME ..."  of your own list, such as "path=file_name label=class group=fsID"
  --path-pattern P     what the paths in your own folder say, such as "{label}_{domain}_*"
  --target-dir DIR     for digits: your copy of FSDD, to test on
  --keywords "W ..."   default "yes no up down left right on off stop go"
  --num-speakers "N ..."  training speakers; default all, or the counts of the table
  --ir-dir DIR         microphone impulse responses for the method dir; without it, generated ones
  --negatives-dir DIR  running speech without the keywords, to train a model for pyrfn detect
  --backbone "B ..."   cnn_trad_fpool3 (the default), bcresnet1, whisper_tiny, or see
                       docs/backbones.md
  --method "M ..."     default "vanilla rfn"; a+b combines; docs/methods.md lists all
  --seeds "0 1 2"      default 0, or those of the table
  --epochs N           the final phase scales with it
  --table NAME         3, benchmark, padding, crossgrad, or your own YAML file
  --figure 1|2|3       stage 6: mutual information, t-SNE, or a sweep of λ; see docs/analysis.md
  --figure-stage N     where Figure 2 looks (default 1; 0 is the input)
  --images JSON        add the panel of pyrfn probe-images to Figure 1
  --lambdas "0 0.5 1"  the values of λ to try (default "0 0.25 0.5 0.75 1")
  --choose-lambda true choose among them, by leaving training domains out in turn
  --tune N             choose the settings of each row from N trials; see docs/comparing.md
  --tune-by RULE       validation (the default), or domains to leave training domains out in turn
  --adapt "NAME ..."   add rows that are adapted to the unseen domains: auto, or see docs/adapting.md
  --init-from RUN_DIR  fine-tune that run; other classes get a new head
  --teacher "RUN_DIR ..."  add rows that learn from these runs; see docs/distillation.md
  --unlabelled-dir DIR more audio for the teachers to label
  --config YAML        settings to lay over conf/<corpus>.yaml
  --set "key=value ..."  such as "backbone_options.variant=original"; see docs/configuration.md
  --nj N               jobs at once (default: the cores, at most 4, or as many as the GPUs hold)
  --ngpu N             GPUs for each run (default 1 if this machine has any)
  --work-dir DIR       where downloads/, data/ and exp/ go (default: this folder)
  --force true         train finished runs again
  --allow-heard true   test on audio that a model has heard, and mark its results
  --dry-run true       list the runs and their cost, and stop
  --trust-code true    let YAML files name your own classes'

stage=0 stop_stage=100
corpus='' corpus_dir='' unseen_domains='' columns='' path_pattern=''
init_from='' target_dir='' keywords='' num_speakers='' ir_dir='' negatives_dir=''
teacher='' unlabelled_dir=''
backbone='' method='' seeds='' epochs='' table='' config='' set='' tune='' tune_by='' adapt=''
figure='' figure_stage=1 images='' lambdas='' choose_lambda=false
nj='' ngpu='' work_dir='' force=false dry_run=false trust_code=false allow_heard=false

# shellcheck source=utils/recipe_lib.sh
. "$(dirname "$0")/utils/recipe_lib.sh"
# shellcheck source=utils/parse_options.sh
. "$(dirname "$0")/utils/parse_options.sh"
start_recipe "$@"
# shellcheck source=egs/kws/path.sh
. ./path.sh
# shellcheck source=egs/kws/cmd.sh
. ./cmd.sh

# Stages 0 and 1. The classes are the keywords, other words and silence. The domain is the
# speaker, and no speaker is in two splits.
# shellcheck source=local/prepare_corpus.sh
. local/prepare_corpus.sh
recipe=kws
prepare_corpus "$recipe"
data=$work_dir/data/$corpus
[[ -z $negatives_dir ]] || defaults="augment.negatives.probability=0.4"
[[ -z $teacher || -z $unlabelled_dir ]] || set="distillation.unlabelled=unlabelled $set"

# One run for each backbone, number of speakers, method and seed.
choose_relaxation
run_trials
make_plan

# Below, for_each calls a step for each line of a list of those runs, with that line's value in place
# of each word in capitals. TRAIN_DIR is $data/train or train_spk<N>, TEST_DIR is $data/test, and
# RUN_DIR is exp/<corpus>/<backbone>_<method>/seed<k>. Each step can also be called by hand.

# Nested sets of training speakers, their decoded audio, and MFCCs.
if stage_runs 2 features; then
  for_each subsets steps/subset_speakers.sh "$data" SPEAKERS
  for_each features steps/make_features.sh --nj "$nj" --cmd "$train_cmd" \
    --training TRAINING --trust CLASSES CONFIG DATA_DIR
fi

# Each batch is shifted, mixed with noise and turned into MFCCs anew. RFN goes at the input alone.
# A run that fails does not stop the others: the report names it, and the recipe ends with an error.
if stage_runs 3 train; then
  for_each untrained --cmd "$cuda_cmd" \
    steps/train.sh --seed SEED --trust CLASSES CONFIG TRAIN_DIR RUN_DIR
fi

# The final weights are tested on all test speakers, without dropout.
if stage_runs 4 evaluate; then
  for_each untested --cmd "$cuda_cmd" steps/evaluate.sh --device DEVICE --trust CLASSES \
    --allow-heard "$allow_heard" RUN_DIR TEST_DIR RUN_DIR
  adapt_runs
fi

if stage_runs 5 report; then
  steps/report.sh --plan "$plan"
fi

if [[ -n $figure ]] && stage_runs 6 analysis; then
  for_each unanalysed --cmd "$cuda_cmd" steps/analyse.sh --figure "$figure" \
    --figure-stage "$figure_stage" --device DEVICE --trust CLASSES RUN_DIR TEST_DIR
  pyrfn table draw ${images:+--images "$images"} "$plan"
fi
