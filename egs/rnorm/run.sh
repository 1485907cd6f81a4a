#!/usr/bin/env bash
# Regression score normalisation, after Vandyke, Wagner and Goecke, "R-Norm: Improving Inter-Speaker
# Variability Modelling at the Score Level". Figures: RESULTS.md.
# shellcheck disable=SC2034  # most options are read by utils/recipe_lib.sh
set -euo pipefail

help_message='usage: ./run.sh [options]
  --stage N, --stop-stage N  0 corpus, 1 data directories, 2 features, 3 UBM, 4 scores, 5 report
  --corpus NAME        demo (the default), speech_commands, librispeech, kaldi, module:Class
  --corpus-dir DIR     your copy of the corpus; for kaldi, see docs/rnorm.md
  --background-dir DIR other speakers, for the UBM and the cohorts
  --sv-run DIR         also score with the embeddings of this run of egs/sv
  --backbone "B ..."   gmm_ubm (the default), embeddings
  --method "M ..."     default "none rnorm"; also znorm, tnorm, snorm, asnorm, standardise
  --seeds "0 1 2"      of k-means, the cohorts and the folds; default 0
  --epochs N           iterations of EM
  --table NAME         1 (the paper, with controls), or your own YAML file
  --config YAML        settings to lay over conf/<corpus>.yaml
  --set "key=value ..."  such as "ubm.mixtures=256 rnorm.regressor=tgp"; see docs/rnorm.md
  --nj N               jobs at once (default: the cores, at most 4, or as many as the GPUs hold)
  --ngpu 0|1           for the embeddings (default 1 if this machine has any)
  --work-dir DIR       where downloads/, data/ and exp/ go (default: this folder)
  --force true         train and score again
  --dry-run true       list the runs and their cost, and stop
  --trust-code true    let --sv-run name your own classes'

stage=0 stop_stage=100
corpus='' corpus_dir='' background_dir='' sv_run=''
backbone='' method='' seeds='' epochs='' table='' config='' set=''
nj='' ngpu='' work_dir='' force=false dry_run=false trust_code=false

# shellcheck source=utils/recipe_lib.sh
. "$(dirname "$0")/utils/recipe_lib.sh"
# shellcheck source=utils/parse_options.sh
. "$(dirname "$0")/utils/parse_options.sh"
start_recipe "$@"
# shellcheck source=egs/rnorm/path.sh
. ./path.sh
# shellcheck source=egs/rnorm/cmd.sh
. ./cmd.sh

# Stages 0 and 1 write data/<corpus>/{background,enrol,dev,test}. The development probes are more
# audio of the enrolled speakers, which official trial lists do not allow for.
# shellcheck source=local/prepare_corpus.sh
. local/prepare_corpus.sh
recipe=rnorm
prepare_corpus "$recipe"
data=$work_dir/data/$corpus

# One run for each backbone, method and seed. for_each calls a step for each line of a list of them,
# with that line's value in place of each word in capitals. Runs share their SYSTEM_DIR.
make_plan

# 12 MFCCs, the log energy and their deltas, of the loud frames. No two sets may share audio.
if stage_runs 2 features; then
  for_each features steps/make_features.sh --nj "$nj" --cmd "$train_cmd" CONFIG DATA_DIR
  pyrfn table check-sets "$plan"
fi

if stage_runs 3 "background model"; then
  for_each untrained steps/train_ubm.sh --nj "$nj" --cmd "$train_cmd" --seed SEED \
    CONFIG "$data" SYSTEM_DIR
fi

# MAP-adapted clients, and top-C scores of every probe against every client. R-Norm learns a map from
# the development probes' score vectors to ideal ones, and applies it to each test probe's.
if stage_runs 4 scores; then
  for_each unscored steps/score_probes.sh --nj "$nj" --cmd "$train_cmd" --seed SEED \
    --sv-run "$sv_run" --device DEVICE --trust-code "$trust_code" CONFIG "$data" SYSTEM_DIR
  for_each untested --cmd "$train_cmd" steps/normalise_scores.sh --seed SEED \
    CONFIG "$data" SYSTEM_DIR RUN_DIR
fi

if stage_runs 5 report; then
  steps/report.sh --plan "$plan"
fi
