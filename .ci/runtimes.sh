#!/usr/bin/env bash
# Puts the Pythons and the second JDK that the stack tests want in .venv, unless the machine has them.
set -euo pipefail

absent() {
    PYTHONPATH=tests/languages .venv/bin/python -c "import runtimes, sys; sys.exit(any($1))"
}

create() {
    command -v micromamba >/dev/null || {
        echo "micromamba is needed to install ${*: -1} from conda-forge" >&2
        exit 1
    }
    micromamba create --quiet --yes --channel conda-forge --prefix "$PWD/.venv/$1" "${@:2}"
}

# Each release, and how conda-forge's name for its build ends.
for wanted in 3.8:cpython 3.9:cpython 3.10:cpython 3.12:cpython 3.13:cp313 3.13t:cp313t 3.14:cp314 3.14t:cp314t; do
    release=${wanted%:*}
    if absent "p.release == '$release' for p in runtimes.pythons()"; then
        create "pythons/$release" "python=${release%t}.*=*_${wanted#*:}"
    fi
done
# One that the shim does not know.
if absent "not p.is_supported for p in runtimes.pythons()"; then
    create pythons/3.7 'python=3.7.*=*_cpython'
fi
if absent "jdk.release >= 22 for jdk in runtimes.jdks()"; then
    create jdks/25 --no-deps openjdk=25
fi
