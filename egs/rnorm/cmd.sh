# shellcheck shell=bash
# How jobs are launched; nothing else changes for a cluster. See docs/performance.md.
#   run.pl                                 this machine
#   slurm.pl --mem 4G --time 12:00:00      Slurm, as set out in conf/slurm.conf
#   $KALDI_ROOT/egs/wsj/s5/utils/queue.pl  or any other launcher of Kaldi's

export train_cmd="run.pl"
