# shellcheck shell=bash
# The suites `cross` and `cross-build`, which check the build with cross.
# shellcheck source=scripts/lib/podman.sh
source scripts/lib/podman.sh
# shellcheck source=scripts/suites/aarch64.sh
source scripts/suites/aarch64.sh

# `dry_cross CONFIG TRIPLE` runs the real cross against a stub docker, and prints the container
# command. It fails on a misspelt key, which cross itself only warns about.
dry_cross() {
    local output
    output=$(CARGO_TARGET_DIR=$scratch/target run_cross "$scratch/docker" "$1" build --locked --release --target "$2" 2>&1) &&
        [[ $output != *"unused key"* ]] && echo "$output" && return
    echo "$output"
    return 1
}

# An engine that is installed but cannot build must leave the job to the other toolchain, with the reason.
check_the_fall_back() {
    local said host
    host=$(uname -m)-unknown-linux-gnu
    # shellcheck disable=SC2016
    printf '#!/bin/sh\n[ "$1" = info ] || { echo "no such image" >&2; exit 125; }\n' >"$scratch/no-image"
    chmod +x "$scratch/no-image"
    [[ $(CROSS_CONTAINER_ENGINE=$scratch/docker usable_engine cross.toml "$host") == "$scratch/docker" ]] ||
        die "an engine that runs the image is not used"
    ! said=$(CROSS_CONTAINER_ENGINE=$scratch/docker usable_engine cross.toml sparc64-unknown-linux-gnu) ||
        die "cross is chosen for a target that Rust lacks"
    expect_words "the reason" "$said" "rustup target add sparc64"

    # The stand-in for the other toolchain ends the script with a status of its own, once it is asked to build.
    mkdir -p "$scratch/tools/${toolchain##*/}/bin"
    printf '#!/bin/sh\nexit 42\n' | install /dev/stdin "$scratch/tools/${toolchain##*/}/bin/cargo"
    touch "$scratch/tools/${toolchain##*/}/complete"
    local build=(env CROSS_CONTAINER_ENGINE="$scratch/no-image" WARPLINE_TOOLS="$scratch/tools" "scripts/build-${host%%-*}.sh")
    said=$("${build[@]}" 2>&1 || echo "status $?")
    expect_words "the build" "$said" "building without cross" "/$host:$cross_version (no such image)" "status 42"
    said=$("${build[@]}" --container 2>&1 || echo "status $?")
    expect_words "the build with --container" "$said" "cross cannot build" "status 1"
}

# Checks cross.toml and the search for a container engine, without starting a container.
suite_cross() {
    local triple output
    need_cross || { cannot_run "cross cannot be built"; return; }
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    printf '#!/bin/sh\necho docker "$@"\n' >"$scratch/docker"
    printf '#!/bin/sh\nexit 1\n' >"$scratch/no-daemon"
    chmod +x "$scratch/docker" "$scratch/no-daemon"
    [[ $(CROSS_CONTAINER_ENGINE=$scratch/docker find_engine) == "$scratch/docker" ]] || die "an engine was overlooked"
    ! CROSS_CONTAINER_ENGINE=$scratch/no-daemon find_engine || die "a client without a daemon counts as an engine"

    check_the_fall_back

    for triple in {aarch64,x86_64}-unknown-linux-gnu; do
        output=$(dry_cross "$repo/cross.toml" "$triple") || die "cross objects to cross.toml: $output"
        expect_words "the container command" "$output" "docker run" "/$triple:$cross_version " "cargo build --locked --release"
    done
    sed 's/^image/imgae/' cross.toml >"$scratch/misspelt.toml"
    ! output=$(dry_cross "$scratch/misspelt.toml" "$triple") || die "a misspelt key goes unnoticed"
    expect_words "the complaint" "$output" "unused key"
}

# Builds the Jetson binary with cross in a real container, and runs the command-line tests on it. The image is made
# here, and takes the place of cross's own in a copy of cross.toml.
suite_cross-build() {
    local triple=aarch64-unknown-linux-gnu image=warpline-cross
    { need_toolchain && need_qemu; } || { cannot_run "the aarch64 toolchain or qemu cannot be fetched"; return; }
    { need_podman && need_debian_image "$image" amd64 gcc libc6-dev; } || { cannot_run "podman cannot make an image"; return; }
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    sed "s|$(cross_image cross.toml "$triple")|localhost/$image|" cross.toml >"$scratch/cross.toml"
    cargo fetch --locked --target "$triple"
    # cross mounts the folder of the first rustc on PATH at /rust, and this one also holds the linker.
    PATH=$toolchain/bin:$PATH CROSS_CONFIG=$scratch/cross.toml CROSS_CUSTOM_TOOLCHAIN=1 CROSS_CONTAINER_ENGINE=podman \
        CROSS_CONTAINER_OPTS="--network=none -e CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=/rust/bin/aarch64-conda-linux-gnu-gcc" \
        scripts/build-aarch64.sh --container
    test_the_jetson_binary
}
