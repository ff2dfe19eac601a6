# shellcheck shell=bash disable=SC2154
# Helpers for building in a container with `cross`. Source tools.sh first.

cross_version=0.2.5
cross_root=$tools/cross-$cross_version

# Prints the name of a container engine that works. A client with no daemon behind it does not
# count.
find_engine() {
    local engine
    for engine in ${CROSS_CONTAINER_ENGINE:-docker podman}; do
        timeout 20 "$engine" info >/dev/null 2>&1 && echo "$engine" && return
    done
    return 1
}

# `cross_image CONFIG TRIPLE` prints the image that the configuration file names for that target.
cross_image() { sed -n "/^\[target\.$2\]/,/^\[/s/^image = \"\(.*\)\"/\1/p" "$1"; }

# `usable_engine CONFIG TRIPLE` prints the name of an engine in which cross can build for that target. If there is
# none, it prints the reason and fails. An engine that answers is not enough, since it may be unable to get the image
# or to start it.
usable_engine() {
    local engine image said
    engine=$(find_engine) || { echo "neither Docker nor Podman answers"; return 1; }
    have rustc || { echo "Rust is not installed"; return 1; }
    [[ -d $(rustc --print target-libdir --target "$2") ]] ||
        { echo "Rust lacks the library that \`rustup target add $2\` installs"; return 1; }
    image=$(cross_image "$1" "$2")
    [[ -n $image ]] || { echo "$1 names no image for $2"; return 1; }
    say "trying the image $image, which $engine may have to download"
    said=$("$engine" run --rm --network=none "$image" true 2>&1) ||
        { echo "$engine cannot run $image (${said##*$'\n'})"; return 1; }
    echo "$engine"
}

# Installs the pinned version of cross under $tools, unless it is there already.
need_cross() {
    [[ ! -x $cross_root/bin/cross ]] || return 0
    say "building cross $cross_version"
    # cross only starts other programs, so a debug build is enough.
    (cd / && CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --locked --debug --root "$cross_root" --bin cross "cross@$cross_version" 2>/dev/null) ||
        { say "\`cargo install --locked cross@$cross_version\` fails: run it to see why"; return 1; }
}

# `run_cross ENGINE CONFIG ARGUMENT...` runs cross with the given engine and configuration file.
run_cross() (
    # cross would silently ignore a missing configuration file.
    [[ -f $2 ]] || die "$2 is missing"
    rust=$(rustc --print sysroot) && stub_dir=$(mktemp -d) || exit
    trap 'rm -rf "$stub_dir"' EXIT
    # cross calls `rustup toolchain add`, which can replace the machine's Rust, so it is given a
    # stub rustup that does nothing.
    mkdir "$stub_dir/bin" "$stub_dir/home" && printf '#!/bin/sh\n' >"$stub_dir/bin/rustup" && chmod +x "$stub_dir/bin/rustup" || exit
    "$stub_dir/bin/rustup" || die "cannot run programs in $stub_dir: set TMPDIR to a folder that allows it"
    env -u RUSTFLAGS -u CARGO_ENCODED_RUSTFLAGS PATH="$stub_dir/bin:$rust/bin:$PATH" RUSTUP_HOME="$stub_dir/home" \
        CROSS_CONTAINER_ENGINE="$1" CROSS_CONFIG="$2" "$cross_root/bin/cross" "${@:3}"
)
