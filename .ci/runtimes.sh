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

for minor in 8 9 10 12 13; do
    if absent "p.minor == $minor and p.is_supported for p in runtimes.pythons()"; then
        create "pythons/3.$minor" "python=3.$minor.*=*_cp$([ "$minor" -lt 13 ] && echo ython || echo 3$minor)"
    fi
done
# One that the shim does not know.
if absent "not p.is_supported for p in runtimes.pythons()"; then
    create pythons/3.14 python=3.14
fi
if absent "jdk.release >= 22 for jdk in runtimes.jdks()"; then
    create jdks/25 --no-deps openjdk=25
fi
