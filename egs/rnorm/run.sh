#!/usr/bin/env bash
# Regression score normalisation, after Vandyke, Wagner and Goecke, "R-Norm: Improving Inter-Speaker
# Variability Modelling at the Score Level". Figures: RESULTS.md.
# shellcheck disable=SC2034  # most options are read by utils/recipe_lib.sh
set -euo pipefail

help_message='usage: ./run.sh [options]
  --stage N, --stop-stage N  0 corpus, 1 data directories, 2 features, 3 UBM, 4 scores, 5 report
  --corpus NAME        demo (the default), speech_commands, kaldi, module:Class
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
  --nj N               jobs at once (default: the cores, at most 4)
  --ngpu 0|1           for the embeddings; default 0
  --work-dir DIR       where downloads/, data/ and exp/ go (default: this folder)
  --force true         train and score again
  --dry-run true       list the runs and stop
  --trust-code true    let --sv-run name your own classes'

stage=0 stop_stage=5
corpus='' corpus_dir='' background_dir='' sv_run=''
backbone='' method='' seeds='' epochs='' table='' config='' set=''
nj='' ngpu=0 work_dir='' force=false dry_run=false trust_code=false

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
prepare_corpus rnorm
make_plan rnorm --sv-run "$sv_run"

# 12 MFCCs, the log energy and their deltas, of the loud frames. No two sets may share audio.
if stage_runs 2 features; then
  steps/make_features.sh --family rnorm --nj "$nj" --cmd "$train_cmd" "$plan"
fi

if stage_runs 3 "background model"; then
  steps/train_ubm.sh --nj "$nj" --cmd "$train_cmd" --force "$force" "$plan"
fi

# MAP-adapted clients, and top-C scores of every probe against every client. R-Norm learns a map from
# the development probes' score vectors to ideal ones, and applies it to each test probe's.
if stage_runs 4 scores; then
  steps/score_probes.sh --nj "$nj" --cmd "$train_cmd" "$plan"
  steps/normalise_scores.sh --nj "$nj" --cmd "$train_cmd" "$plan"
fi

if stage_runs 5 report; then
  steps/report.sh --family rnorm "$plan"
fi
