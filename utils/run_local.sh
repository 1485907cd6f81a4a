#!/usr/bin/env bash
# Runs jobs on this machine. run.pl links here, and its command line is Kaldi's:
# usage: run.pl [options] [JOB=1:N] LOG command...
# shellcheck source=path.sh
. "$(cd "$(dirname "$0")/.." && pwd)/path.sh"
exec pyrfn launch run.pl "$@"
