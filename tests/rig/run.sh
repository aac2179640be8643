#!/bin/sh
# run COMMAND...: runs a command on the simulated CUDA driver, where `python` has the frameworks.
# RIG_FRAMEWORKS names the folders of .venv/frameworks to use. See tests/rig/README.md.
set -eu
if [ $# -eq 0 ]; then
    echo "usage: $0 COMMAND..." >&2
    exit 2
fi
rig=$(cd "$(dirname "$0")/rig" && pwd)
packages=
for name in ${RIG_FRAMEWORKS:-torch-2.11 transformers cupy jax tensorflow}; do
    if [ -e "$rig/frameworks/$name/needs.json" ]; then
        packages=$packages:$(cd -P "$rig/frameworks/$name/site-packages" && pwd)
    elif [ -n "${RIG_FRAMEWORKS:-}" ]; then
        echo "$0: $name is not installed; run \`make rig-frameworks\`" >&2
        exit 2
    fi
done
export PATH="$rig/python/bin:$PATH"
export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$rig/startup$packages"
# Compiling a framework's Python anew would double the time of a short run.
unset PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX="$rig/frameworks/bytecode"
export RIG_LIBRARIES="$rig/lib"
export LD_LIBRARY_PATH="$RIG_LIBRARIES${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
# The stubs have no version to report.
export JAX_SKIP_CUDA_CONSTRAINTS_CHECK=1
# Otherwise transformers downloads kernels, which could not run here.
export USE_HUB_KERNELS=0
# XLA would time its kernels, and check what they wrote. It would also put them in graphs, which here hold none.
export XLA_FLAGS="--xla_gpu_autotune_level=0 --xla_gpu_enable_command_buffer= ${XLA_FLAGS:-}"
# Kernels that were never compiled must stay out of the user's own cache.
export CUPY_CACHE_IN_MEMORY=1 CUPY_CACHE_DIR="$rig/cupy-cache"
exec "$@"
