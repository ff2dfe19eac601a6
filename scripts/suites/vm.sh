# shellcheck shell=bash disable=SC2030,SC2031
# The suites `guest` and `vm`, which test the service in virtual machines.

# Registers qemu with binfmt_misc, because building a guest for another architecture runs that
# guest's programs.
need_binfmt() {
    local table=/proc/sys/fs/binfmt_misc
    need_packages qemu-user-static arch-test || return 1
    [[ -e $table/register ]] || as_root mount -t binfmt_misc binfmt_misc "$table" || return 1
    [[ -e $table/qemu-$1 ]] || as_root tee "$table/register" <"/usr/lib/binfmt.d/qemu-$1.conf" >/dev/null
}

# Builds the guest image in $VM_DIR, unless the same build recipe in tests/vm/vm.sh has already done
# so.
need_guest() {
    local recipe cpu=aarch64 emulator=qemu-system-arm
    [[ $VM_ARCH == arm64 ]] || cpu=x86_64 emulator=qemu-system-x86
    need_packages "$emulator" openssh-client || return 1
    recipe=$(sed -n '/^build() {/,/^start() {/p' tests/vm/vm.sh | sha256sum)
    [[ $(cat "$VM_DIR/recipe" 2>/dev/null) != "$recipe" ]] || return 0
    need_packages mmdebstrap e2fsprogs debian-archive-keyring || return 1
    [[ $(uname -m) == "$cpu" ]] || need_binfmt "$cpu" || return 1
    say "building the $VM_SUITE $VM_ARCH guest, which takes minutes"
    mkdir -p "$VM_DIR"
    as_root env VM_DIR="$VM_DIR" VM_ARCH="$VM_ARCH" VM_SUITE="$VM_SUITE" VM_MIRROR="${VM_MIRROR:-}" \
        tests/vm/vm.sh build 2>&1 | tail -n 20 || return 1
    as_root chown -R "$EUID" "$VM_DIR" && echo "$recipe" >"$VM_DIR/recipe"
}

prepare_guest() {
    export VM_ARCH=${VM_ARCH:-arm64} VM_SUITE=${VM_SUITE:-bullseye}
    export VM_DIR=${VM_DIR:-$tools/vm-$VM_SUITE-$VM_ARCH}
    one_at_a_time guest need_guest
}

# This suite only builds the guest, which can be done while its binary compiles.
suite_guest() { prepare_guest || cannot_run "the guest cannot be built"; }

# Builds $VM_RELEASED, the first release's package for the guest, with that release's own scripts.
build_released_package() (
    [[ ! -e $VM_RELEASED ]] || exit 0
    say "building the $VM_ARCH package of the release efc3bff, which takes minutes"
    source=$(mktemp -d)
    trap 'rm -rf "$source"' EXIT
    git archive efc3bff | tar -x -C "$source" || exit
    if [[ $VM_ARCH == arm64 ]]; then
        binary=$source/dist/warpline-aarch64
        CARGO_TARGET_DIR=$source/target "$source/scripts/build-aarch64.sh" --no-container || exit
    else
        binary=$(one_at_a_time released build_released) || exit
    fi
    "$source/scripts/build-deb.sh" "$VM_ARCH" --binary "$binary" --out "$source/released.deb" >/dev/null || exit
    mv "$source/released.deb" "$VM_RELEASED.part" && mv "$VM_RELEASED.part" "$VM_RELEASED"
)

# `run_cases PORT CASE...` boots a fresh guest with ssh on PORT, and runs the cases in it in order.
run_cases() (
    image=$VM_DIR status=0
    export VM_PORT=$1 VM_DIR=$VM_DIR/run-$1
    mkdir -p "$VM_DIR"
    ln -sf "$image"/{arch,disk.img,initrd,kernel,key} "$VM_DIR"
    tests/vm/vm.sh start
    trap 'tests/vm/vm.sh stop' EXIT
    tests/vm/vm.sh ssh 'mkdir -p /opt/test && cat >/opt/test/warpline && chmod 755 /opt/test/warpline' <"$WARPLINE_BIN"
    for name in "${@:2}"; do
        start=$SECONDS
        bash "tests/vm/cases/$name.sh" </dev/null || { say "$name failed in the guest" && status=1; }
        echo "--- $name took $((SECONDS - start)) s"
    done
    exit "$status"
)

# Runs tests/vm/cases in guests with real systemd, sshd and V4L2. In VM_CASES, commas separate the
# guests, which run in parallel, and spaces separate the cases of one guest.
suite_vm() {
    local wanted=${VM_CASES:-deploy,camera service recording new-device upgrade} guests cases job jobs=() port=${VM_PORT:-2222} status=0
    prepare_guest || { cannot_run "the guest cannot be built"; return; }
    if [[ -z ${WARPLINE_BIN:-} ]]; then
        [[ $VM_ARCH == arm64 ]] || die "set WARPLINE_BIN to a binary for $VM_ARCH"
        need_toolchain || { cannot_run "the aarch64 toolchain cannot be fetched"; return; }
        scripts/build-aarch64.sh --no-container
    fi
    WARPLINE_BIN=$(realpath "${WARPLINE_BIN:-dist/warpline-aarch64}")
    export WARPLINE_BIN

    export VM_RELEASED=$tools/released-efc3bff_$VM_ARCH.deb
    if [[ $wanted == *upgrade* ]] && git cat-file -e 'efc3bff^{commit}' 2>/dev/null; then
        one_at_a_time released-package build_released_package || die "the release's package cannot be built"
    elif [[ $wanted == *upgrade* ]]; then
        skip "upgrading from the release; this checkout lacks its history"
        wanted=${wanted//upgrade/}
    fi

    IFS=, read -ra guests <<<"$wanted"
    for cases in "${guests[@]}"; do
        # shellcheck disable=SC2086
        run_cases $((port + ${#jobs[@]})) $cases &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do wait "$job" || status=1; done
    return $status
}
