# shellcheck shell=bash disable=SC2154
# Rust and GCC from conda-forge, which link against glibc 2.17 with no container engine. Needs tools.sh.

# The oldest Rust that the project supports, so that each build proves that too.
rust_version=1.94.0
gcc_version=14.3.0
toolchain=$tools/rust-$rust_version-gcc-$gcc_version
windows_target=x86_64-pc-windows-msvc
windows_toolchain=$tools/rust-$rust_version-windows

find_conda() {
    local program
    for program in micromamba mamba conda; do
        type -P "$program" && return
    done
    return 1
}

need_toolchain() {
    [[ ! -e $toolchain/complete ]] || return 0
    local conda packages=("rust=$rust_version" "gxx_impl_linux-aarch64=$gcc_version") name
    if ! conda=$(find_conda); then
        say "the toolchain comes from conda-forge: put micromamba, mamba or conda on PATH (Miniforge has two of them)"
        return 1
    fi
    for name in aarch64 x86_64; do packages+=("rust-std-$name-unknown-linux-gnu=$rust_version"); done
    for name in aarch64 64; do packages+=("gcc_impl_linux-$name=$gcc_version" "sysroot_linux-$name=2.17"); done
    say "fetching Rust $rust_version and GCC $gcc_version into $toolchain"
    mkdir -p "$tools"
    # The packages record where they lie, so the folder cannot be made elsewhere and moved.
    rm -rf "$toolchain"
    one_at_a_time conda "$conda" create -q -y -p "$toolchain" --override-channels -c conda-forge "${packages[@]}" >/dev/null || return 1
    # Otherwise every program gets the toolchain's folder as its RPATH.
    sed -i 's/ *%{!static:-rpath [^}]*}//' "$toolchain"/lib/gcc/*/"$gcc_version"/specs || return 1
    # With this, the sysroot is all that qemu needs to run a program.
    cp "$toolchain/lib/gcc/aarch64-conda-linux-gnu/$gcc_version/libgcc_s.so.1" "$(sysroot aarch64)/lib64/" || return 1
    touch "$toolchain/complete"
}

# Rust with the standard library for Windows. It has a folder of its own because the suites that use the other
# toolchain run at the same time. It needs no GCC, since only build scripts are linked, with this machine's cc.
need_windows_toolchain() {
    [[ ! -e $windows_toolchain/complete ]] || return 0
    local conda
    conda=$(find_conda) || return 1
    say "fetching Rust $rust_version for Windows into $windows_toolchain"
    rm -rf "$windows_toolchain"
    one_at_a_time conda "$conda" create -q -y -p "$windows_toolchain" --override-channels -c conda-forge --no-deps \
        {rust,"rust-std-$(uname -m)-unknown-linux-gnu","rust-std-$windows_target"}"=$rust_version" >/dev/null || return 1
    touch "$windows_toolchain/complete"
}

# windows_clippy [ARGUMENT...]: runs that toolchain's clippy for Windows, in a build folder of its own.
windows_clippy() {
    local bin=$windows_toolchain/bin
    # `cargo clippy` would prefer rustup's clippy, which cannot read this compiler's standard library.
    CARGO=$bin/cargo RUSTC=$bin/rustc CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$repo/target}/windows \
        "$bin/cargo-clippy" clippy --locked --profile smoke --target "$windows_target" "$@"
}

# need_conda_program PACKAGE VERSION [PROGRAM]: prints the path of the program, which by default has the package's name.
need_conda_program() {
    local conda folder=$tools/$1-$2 program=${3:-$1}
    if [[ ! -x $folder/bin/$program ]]; then
        conda=$(find_conda) || return 1
        say "fetching $1 $2"
        mkdir -p "$tools"
        rm -rf "$folder"
        one_at_a_time conda "$conda" create -q -y -p "$folder" --override-channels -c conda-forge "$1=$2" >/dev/null || return 1
    fi
    echo "$folder/bin/$program"
}

# The RTSP server that the tests use.
need_mediamtx() { need_conda_program mediamtx 1.17.1; }

need_qemu() { have qemu-aarch64-static || need_packages qemu-user-static; }

sysroot() { echo "$toolchain/$1-conda-linux-gnu/sysroot"; }

# Apart from the everyday build, whose compiler differs.
portable_target_dir() { realpath -m "${CARGO_TARGET_DIR:-$repo/target}/portable"; }

# portable_cargo ARCH COMMAND [ARGUMENT...]: the toolchain's cargo, with the release profile.
portable_cargo() {
    with_portable_toolchain "$toolchain/bin/cargo" "$2" --locked --release --target "$1-unknown-linux-gnu" "${@:3}"
}

# Runs a command in an environment in which cargo builds with the toolchain.
with_portable_toolchain() {
    local name settings=()
    for name in aarch64 x86_64; do
        settings+=("CARGO_TARGET_${name^^}_UNKNOWN_LINUX_GNU_LINKER=$toolchain/bin/$name-conda-linux-gnu-gcc"
            "CC_${name}_unknown_linux_gnu=$toolchain/bin/$name-conda-linux-gnu-gcc"
            "AR_${name}_unknown_linux_gnu=$toolchain/bin/$name-conda-linux-gnu-ar")
    done
    # These flags displace the user's own, so that no `target-cpu=native` gets into a portable binary.
    local flags=("--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo" "--remap-path-prefix=$toolchain=/toolchain")
    env "${settings[@]}" CARGO="$toolchain/bin/cargo" RUSTC="$toolchain/bin/rustc" RUSTDOC="$toolchain/bin/rustdoc" \
        CARGO_ENCODED_RUSTFLAGS="$(IFS=$'\x1f'; echo "${flags[*]}")" CARGO_TARGET_DIR="$(portable_target_dir)" "$@"
}
