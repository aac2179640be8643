#!/bin/sh
# dist.sh FOLDER, from the top of the source tree: a relocatable tarball and, where dpkg is, a .deb.
set -eu
umask 022
mkdir -p "$1"
output=$(cd "$1" && pwd)
version=$GPUTRACE_VERSION
# The .invalid domain is reserved for addresses that reach nobody. Whoever publishes a package sets their own.
maintainer=${MAINTAINER:-The gputrace authors <gputrace@example.invalid>}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

# One date for every file, so that the same binaries give the same packages.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

# stage ROOT PREFIX LIBDIR
stage() {
    DESTDIR=$1 PREFIX=$2 LIBDIR=$3 packaging/install.sh install
    "${STRIP:-strip}" --strip-unneeded --remove-section=.comment "$1$2"/bin/* "$1$3/libgputrace.so"
}

make_tarball() {
    name=gputrace-$version-linux-$(uname -m)
    stage "$scratch" "/$name" "/$name/lib"
    # shellcheck disable=SC2016 # the variable is pkg-config's
    sed -i 's|^prefix=.*|prefix=${pcfiledir}/../..|' "$scratch/$name/lib/pkgconfig/gputrace.pc"
    # The .deb can point to Debian's copy of libiberty's licence, but the tarball may go anywhere.
    cp /usr/share/common-licenses/LGPL-2.1 "$scratch/$name/share/doc/gputrace" ||
        echo "Before you pass this tarball on, add the text of the GNU LGPL 2.1 to it." >&2
    tar -C "$scratch" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
        -I 'gzip -n' -cf "$output/$name.tar.gz" "$name"
    echo "$output/$name.tar.gz"
}

# dpkg-shlibdeps insists on a debian/control beside it.
linked_packages() (
    mkdir "$scratch/debian"
    cd "$scratch"
    echo "Source: gputrace" >debian/control
    dpkg-shlibdeps --warnings=0 -O "$root"/usr/bin/* "$root/usr/lib/gputrace/libgputrace.so"
)

write_changelog() {
    printf 'gputrace (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' \
        "$version" "$version" "$maintainer" "$(date -Rud "@$SOURCE_DATE_EPOCH")"
}

write_control() {
    linked=$(linked_packages)
    cat <<END
Package: gputrace
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Depends: ${linked#shlibs:Depends=}
Suggests: bash-completion
Section: devel
Priority: optional
Description: GPU memory tracer for CUDA, HIP, OpenCL and Vulkan programs
 gputrace records the GPU allocations of an unmodified program through a
 preloaded library. Its analyzer finds leaks, thrashing, oversubscription,
 out-of-memory failures and bad frees, names the source line, and gives an exit
 status for continuous integration.
END
}

make_deb() {
    root=$scratch/deb architecture=$(dpkg --print-architecture)
    # Debian keeps a library without a versioned name in a private folder. The link serves a bare LD_PRELOAD.
    stage "$root" /usr /usr/lib/gputrace
    ln -s gputrace/libgputrace.so "$root/usr/lib/libgputrace.so"
    multiarch=$root/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)
    mkdir "$multiarch"
    mv "$root/usr/lib/gputrace/pkgconfig" "$multiarch"
    write_changelog >"$root/usr/share/doc/gputrace/changelog"
    gzip -9n "$root"/usr/share/man/man*/* "$root/usr/share/doc/gputrace/changelog"
    mkdir "$root/DEBIAN"
    write_control >"$root/DEBIAN/control"
    echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
    (cd "$root" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    dpkg-deb --root-owner-group -Zxz --build "$root" "$output/gputrace_${version}_$architecture.deb" >/dev/null
    echo "$output/gputrace_${version}_$architecture.deb"
}

make_tarball
if command -v dpkg-shlibdeps >/dev/null; then
    make_deb
else
    echo "No .deb was made: that needs dpkg-shlibdeps, from dpkg-dev." >&2
fi
