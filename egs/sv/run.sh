#!/usr/bin/env bash
# Speaker verification in genres never heard in training, after Kim et al., "Domain Generalization
# with Relaxed Instance Frequency-wise Normalization". Figures: RESULTS.md.
# shellcheck disable=SC2034  # most options are read by utils/recipe_lib.sh
set -euo pipefail

help_message='usage: ./run.sh [options]
  --stage N, --stop-stage N  0 corpus, 1 data directories, 2 features, 3 train, 4 test, 5 report
  --corpus NAME        demo (the default), cnceleb, speech_commands, ravdess, librispeech,
                       or your own: folder, kaldi (see docs/own-data.md), module:Class
  --corpus-dir DIR     your copy of the corpus; without it, the corpus is downloaded
  --unseen-domains "D ..."  never train on these; "each" leaves every domain out in turn
  --columns "ROLE=NAME ..."  of your own list, such as "path=file_name label=class group=fsID"
  --path-pattern P     what the paths in your own folder say, such as "{label}_{domain}_*"
  --background-dir DIR for speech_commands, ravdess and librispeech: other speakers to train on
  --noise-dir DIR      add these noises in training, such as those of MUSAN
  --reverb-dir DIR     add reverberation in training, from these room impulse responses
  --ir-dir DIR         microphone impulse responses for the method dir; without it, generated ones
  --backbone "B ..."   fast_resnet34 (the default), ecapa_tdnn, resnet34, whisper_tiny, or see
                       docs/backbones.md
  --method "M ..."     default "vanilla rfn"; a+b combines; docs/methods.md lists all
  --seeds "0 1 2"      default 0, or those of the table
  --epochs N           0 tests the untrained network
  --table NAME         4, modern, benchmark, scoring (the back ends), or your own YAML file
  --figure 1|2|3       stage 6: mutual information, t-SNE, or a sweep of λ; see docs/analysis.md
  --figure-stage N     where Figure 2 looks (default 1; 0 is the input)
  --images JSON        add the panel of pyrfn probe-images to Figure 1
  --lambdas "0 0.5 1"  the values of λ to try (default "0 0.25 0.5 0.75 1")
  --tune N             choose the settings of each row from N trials; see docs/comparing.md
  --tune-by RULE       validation (the default), or domains to leave training domains out in turn
  --adapt "NAME ..."   add rows that are adapted to the unseen domains: auto, or see docs/adapting.md
  --init-from RUN_DIR  fine-tune that run; other classes get a new head
  --config YAML        settings to lay over conf/<corpus>.yaml
  --set "key=value ..."  such as "scoring.norm=asnorm"; see docs/configuration.md
  --nj N               jobs at once (default: the cores, at most 4, or as many as the GPUs hold)
  --ngpu N             GPUs for each run (default 1 if this machine has any)
  --work-dir DIR       where downloads/, data/ and exp/ go (default: this folder)
  --force true         train finished runs again
  --allow-heard true   test on audio that a model has heard, and mark its results
  --dry-run true       list the runs and their cost, and stop
  --trust-code true    let YAML files name your own classes'

stage=0 stop_stage=100
corpus='' corpus_dir='' unseen_domains='' columns='' path_pattern=''
init_from='' background_dir='' noise_dir='' reverb_dir='' ir_dir=''
backbone='' method='' seeds='' epochs='' table='' config='' set='' tune='' tune_by='' adapt=''
figure='' figure_stage=1 images='' lambdas=''
nj='' ngpu='' work_dir='' force=false dry_run=false trust_code=false allow_heard=false

# shellcheck source=utils/recipe_lib.sh
. "$(dirname "$0")/utils/recipe_lib.sh"
# shellcheck source=utils/parse_options.sh
. "$(dirname "$0")/utils/parse_options.sh"
start_recipe "$@"
# shellcheck source=egs/sv/path.sh
. ./path.sh
# shellcheck source=egs/sv/cmd.sh
. ./cmd.sh

# Stages 0 and 1. The domain is the genre, or in Speech Commands the word. No verified speaker is
# trained on, and data/<corpus>/test holds the trials.
# shellcheck source=local/prepare_corpus.sh
. local/prepare_corpus.sh
recipe=sv
prepare_corpus "$recipe"

# One run for each backbone, method and seed. A folder of sounds turns its augmentation on.
defaults="${noise_dir:+augment.noise.probability=0.5} ${reverb_dir:+augment.reverb.probability=0.3}"
run_trials
make_plan

# Below, for_each calls a step for each line of a list of those runs, with that line's value in place
# of each word in capitals. TRAIN_DIR is data/<corpus>/train, TEST_DIR is data/<corpus>/test,
# and RUN_DIR is exp/<corpus>/<backbone>_<method>/seed<k>. Each step can also be called by hand.

# Log-Mel filter banks, and a check of the trials against the utterances.
if stage_runs 2 features; then
  for_each features steps/make_features.sh --nj "$nj" --cmd "$train_cmd" \
    --training TRAINING --trust CLASSES CONFIG DATA_DIR
fi

# AM-Softmax over the training speakers, on random crops, without the held-out genres. The baseline
# subtracts each band's mean from its input; RFN takes the place of that, and follows every stage.
# A run that fails does not stop the others: the report names it, and the recipe ends with an error.
if stage_runs 3 train; then
  for_each untrained --cmd "$cuda_cmd" \
    steps/train.sh --seed SEED --trust CLASSES CONFIG TRAIN_DIR RUN_DIR
fi

# Embeddings, scores and metrics, each a file in the run's folder. Other scoring settings reuse the
# trained model. For another toolkit's embeddings, steps/score.sh does the same.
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
