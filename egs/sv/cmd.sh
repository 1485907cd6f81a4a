# shellcheck shell=bash
# How jobs are launched. run.pl runs them on this machine. For a cluster, name your own Kaldi
# launcher and its options here; nothing else changes. For example:
#   export train_cmd="$KALDI_ROOT/egs/wsj/s5/utils/queue.pl --mem 2G"
#   export cuda_cmd="$KALDI_ROOT/egs/wsj/s5/utils/queue.pl --mem 16G"

export train_cmd="run.pl"    # features
export cuda_cmd="$train_cmd" # training and testing; the steps add --gpu 1 when they need it
