#!/usr/bin/env bash
# Puts NVIDIA's real libcuda in .venv. It needs no device to answer cuGetProcAddress, which tests hold the shim to.
set -euo pipefail

for version in 12.9.1 13.2.0; do
    prefix=$PWD/.venv/nvidia-drivers/$version
    [ -e "$prefix/cuda-compat/libcuda.so.1" ] && continue
    command -v micromamba >/dev/null || {
        echo "micromamba is needed to install cuda-compat from conda-forge" >&2
        exit 1
    }
    micromamba create --quiet --yes --channel conda-forge --prefix "$prefix" "cuda-compat=$version"
done
