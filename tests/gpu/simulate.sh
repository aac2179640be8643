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
cp "$build/sim/libcuda.so.1" "$build/sim/runtime/libcudart.so.13" "$kit/simulator"
# NVIDIA's static runtime has no line numbers. With them, this one would be taken for the program's own code.
strip --strip-debug -o "$kit/simulator/libcudart_static.a" "$build/sim/runtime/libcudart_static.a"
"$build/sim/run" "$kit/run" "$@"
