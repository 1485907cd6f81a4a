#!/usr/bin/env bash
# Runs jobs as a Slurm array. slurm.pl links here, and its command line is Kaldi's:
# usage: slurm.pl [--config conf/slurm.conf] [options] [JOB=1:N] LOG command...
# shellcheck source=path.sh
. "$(cd "$(dirname "$0")/.." && pwd)/path.sh"
exec pyrfn launch slurm.pl "$@"
