#!/usr/bin/env bash
# Puts a newer HIP runtime than Debian's in .venv. It loads without a device, and tests hold the shim to its symbols.
set -euo pipefail

version=6.3.3
prefix=$PWD/.venv/hip-runtimes/$version
[ -e "$prefix/lib/libamdhip64.so" ] && exit
command -v micromamba >/dev/null || {
    echo "micromamba is needed to install hip-runtime-amd from conda-forge" >&2
    exit 1
}
micromamba create --quiet --yes --channel conda-forge --prefix "$prefix" "hip-runtime-amd=$version"
