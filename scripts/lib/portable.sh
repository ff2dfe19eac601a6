# shellcheck shell=bash
# The shared implementation of build-aarch64.sh and build-x86_64.sh.

# shellcheck source=scripts/lib/tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"
# shellcheck source=scripts/lib/cross.sh
source "$repo/scripts/lib/cross.sh"
# shellcheck source=scripts/lib/elf.sh
source "$repo/scripts/lib/elf.sh"
# shellcheck source=scripts/lib/toolchain.sh
source "$repo/scripts/lib/toolchain.sh"

# `build_portable ARCH [OPTION]` builds the binary, checks it, and installs it in dist/.
build_portable() {
    local arch=$1 triple=$1-unknown-linux-gnu engine='' config folder binary
    config=$(realpath -m "${CROSS_CONFIG:-$repo/cross.toml}")
    cd "$repo" || return
    case ${*:2} in
        '') engine=$(usable_engine "$config" "$triple") || { say "building without cross, because $engine"; engine=; } ;;
        --container) engine=$(usable_engine "$config" "$triple") || die "cross cannot build, because $engine" ;;
        --no-container) ;;
        -h | --help) sed -n '2,/^set/s/^# \?//p' "scripts/build-$arch.sh"; return ;;
        *) say "unknown option ${*:2}: choose --container or --no-container"; return 2 ;;
    esac
    folder=$(portable_target_dir)
    if [[ -n $engine ]]; then
        need_cross || die "cross is missing: --no-container does without it"
        # The container has its own target directory, because build scripts that were linked on the
        # host do not run in it.
        folder+=/container
        CARGO_TARGET_DIR=$folder run_cross "$engine" "$config" build --locked --release --target "$triple"
    else
        need_toolchain || die "there is no toolchain for $arch"
        portable_cargo "$arch" build
    fi
    binary=$folder/$triple/release/warpline
    check_elf "$arch" "$binary" || die "the binary is not portable, so dist/ stays as it was"
    install -D "$binary" "dist/warpline-$arch"
    install -m 644 LICENSE NOTICES.txt dist/
    say "dist/warpline-$arch: $(stat -c %s "$binary") bytes, for glibc $(glibc_needed "$binary") or later"
}
