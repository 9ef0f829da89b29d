#!/usr/bin/env bash
# cached.sh COMPILER [ARGUMENT...]
# Runs a compiler through ccache, if that is installed.
command -v ccache >/dev/null || exec "$@"

# With paths relative to the checkout, one clone reuses another's results.
CCACHE_BASEDIR=$(cd "${0%/*}/.." && pwd -P)
# Preprocessing would cost a pass for every target, and nvcc's does not show the host's code.
CCACHE_DEPEND=1
# The compiler can be a wrapper, whose date says nothing of what it runs.
CCACHE_COMPILERCHECK='%compiler% --version'
export CCACHE_BASEDIR CCACHE_DEPEND CCACHE_COMPILERCHECK
exec ccache "$@"
