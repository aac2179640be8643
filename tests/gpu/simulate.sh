#!/bin/sh
# simulate.sh BUILD CUDA_INCLUDE OUTPUT_FOLDER [ARGUMENT...]: runs a copy of the kit on the simulator.
set -eu
build=$(cd "$1" && pwd) headers=$(cd "$2" && pwd)
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

kit=$scratch/gpu-kit
cp -R "$build/gpu-kit" "$kit"
mkdir "$kit/simulator"
ln -s "$headers" "$kit/simulator/include"
cp -R "$build/sim/nvml" "$build/sim/runtime/libcudart.so.13" "$kit/simulator"
# NVIDIA's static runtime has no line numbers. With them, this one would be taken for the program's own code.
strip --strip-debug -o "$kit/simulator/libcudart_static.a" "$build/sim/runtime/libcudart_static.a"

# The rig's Python has the frameworks. Another, named by PYTHON, runs on the bare simulator.
if [ -n "${PYTHON:-}" ]; then
    set -- env LD_LIBRARY_PATH="$build/sim" "$kit/run" "$@"
else
    set -- "$build/sim/run" "$kit/run" "$@"
fi

# A GPU machine has neither our build nor the libraries that only the analyzer needs, so mounts cover them.
ldd "$build/gputrace-report" | grep -oE '/[^ ]*lib(glib|dw|elf|cjson)[^ ]*' >"$scratch/hidden"
if [ -e "$build/gputrace-attach" ]; then
    ldd "$build/gputrace-attach" | grep -oE '/[^ ]*libbpf[^ ]*' >>"$scratch/hidden"
fi
printf '%s\n' "$build/gputrace" "$build/gputrace-report" "$build/libgputrace.so" >>"$scratch/hidden"
# The kernel allows no BPF in a user namespace, so attach can only be tested by someone who needs none.
namespaces=-m
unshare "$namespaces" true 2>/dev/null || namespaces=-rm
# shellcheck disable=SC2016 # the inner shell expands these
unshare "$namespaces" sh -ec '
    while read -r file; do mount --bind /dev/null "$file"; done <"$0"
    exec "$@"' "$scratch/hidden" "$@"
