# shellcheck shell=bash
# The environment of every recipe and job. It may be sourced any number of times.

PYRFN_ROOT=$(cd -P "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export PYRFN_ROOT

# An active environment that has pyrfn wins over the checkout's own.
command -v pyrfn >/dev/null || PATH=$PYRFN_ROOT/.venv/bin:$PATH
[[ :$PATH: == *":$PYRFN_ROOT/utils:"* ]] || PATH=$PYRFN_ROOT/utils:$PATH
export PATH

export LC_ALL=C PYTHONUTF8=1 PYTHONUNBUFFERED=1
# Let glibc reuse freed tensors, in huge pages, rather than fault in new ones at every training step.
export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=17179869184
export GLIBC_TUNABLES=${GLIBC_TUNABLES:-glibc.malloc.hugetlb=1}
