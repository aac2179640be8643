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
        packages=${packages:+$packages:}$(cd -P "$rig/frameworks/$name/site-packages" && pwd)
    elif [ -n "${RIG_FRAMEWORKS:-}" ]; then
        echo "$0: $name is not installed; run \`make rig-frameworks\`" >&2
        exit 2
    fi
done
export PATH="$rig/python/bin:$PATH"
export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$packages"
export LD_LIBRARY_PATH="$rig/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$@"
