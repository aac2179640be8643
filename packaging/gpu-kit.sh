#!/bin/sh
# gpu-kit.sh BUILD FOLDER, from the top of the source tree: the binaries, their libraries and the hardware tests.
set -eu
build=$1 kit=$2

rm -rf "$kit"
mkdir -p "$kit/bin" "$kit/lib"
cp "$build/gputrace" "$build/libgputrace.so" "$kit/bin"
cp -R tests/gpu/run tests/gpu/runner tests/gpu/programs tests/gpu/scripts LICENSE "$kit"
mkdir "$kit/python"
cp -R python/gputrace "$kit/python"
find "$kit" -name __pycache__ -prune -exec rm -r {} +
git describe --always --dirty >"$kit/VERSION" 2>/dev/null || echo unknown >"$kit/VERSION"

# The Python package looks for the commands in its own bin/. Links would not do, since scp makes copies of them.
mkdir "$kit/python/gputrace/bin"
for command in gputrace gputrace-report; do
    cat >"$kit/python/gputrace/bin/$command" <<END
#!/bin/sh
exec "\$(dirname "\$0")/../../../bin/$command" "\$@"
END
    chmod +x "$kit/python/gputrace/bin/$command"
done

# The program brings every library that it needs, with the C library and the loader that go with them.
# Naming them on the loader's command line keeps them away from the programs under test.
bundle() {
    cp "$build/$1" "$kit/lib"
    ldd "$build/$1" | grep -o '/[^ ]*' | while read -r library; do
        cp -L "$library" "$kit/lib"
    done
    loader=$(basename "$kit"/lib/ld-*)
    cat >"$kit/bin/$1" <<END
#!/bin/sh
lib=\$(dirname "\$0")/../lib
exec "\$lib/$loader" --library-path "\$lib" "\$lib/$1" "\$@"
END
    chmod +x "$kit/bin/$1"
}

bundle gputrace-report
if [ -e "$build/gputrace-attach" ]; then
    bundle gputrace-attach
fi
echo "$kit"
