# shellcheck shell=bash
# How jobs are launched. run.pl runs them on this machine. For a cluster, name your own Kaldi
# launcher and its options here; nothing else changes. For example:
#   export train_cmd="$KALDI_ROOT/egs/wsj/s5/utils/queue.pl --mem 2G"

export train_cmd="run.pl"
