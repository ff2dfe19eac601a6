# shellcheck shell=bash disable=SC2154
# Rust and GCC from conda-forge, which link against glibc 2.17 with no container engine. Needs tools.sh.

# The oldest Rust that the project supports, so that each build proves that too.
rust_version=1.94.0
gcc_version=14.3.0
toolchain=$tools/rust-$rust_version-gcc-$gcc_version
windows_target=x86_64-pc-windows-msvc
windows_toolchain=$tools/rust-$rust_version-windows
mingw_target=x86_64-pc-windows-gnu
mingw_toolchain=$tools/rust-$rust_version-mingw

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

# Rust and Debian's MinGW-w64, which link for Windows. Microsoft's own libraries cannot be fetched freely.
need_mingw_toolchain() {
    have x86_64-w64-mingw32-gcc || need_packages gcc-mingw-w64-x86-64-win32 || return 1
    one_at_a_time mingw make_mingw_toolchain
}

# conda-forge has no standard library for MinGW, so this compiles one into the toolchain. Only this step needs
# unstable options.
make_mingw_toolchain() {
    [[ ! -e $mingw_toolchain/complete ]] || return 0
    local conda rustlib=$mingw_toolchain/lib/rustlib build=$mingw_toolchain/build
    conda=$(find_conda) || { say "Rust comes from conda-forge: put micromamba, mamba or conda on PATH"; return 1; }
    say "building Rust $rust_version's standard library for Windows in $mingw_toolchain"
    rm -rf "$mingw_toolchain"
    one_at_a_time conda "$conda" create -q -y -p "$mingw_toolchain" --override-channels -c conda-forge --no-deps \
        {rust,rust-src,"rust-std-$(uname -m)-unknown-linux-gnu"}"=$rust_version" >/dev/null || return 1
    mkdir -p "$build/src" "$rustlib/$mingw_target/lib"
    touch "$build/src/lib.rs"
    printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' >"$build/Cargo.toml"
    RUSTC_BOOTSTRAP=1 with_mingw_toolchain env CARGO_TARGET_DIR="$build" "$mingw_toolchain/bin/cargo" build -q --release \
        --manifest-path "$build/Cargo.toml" -Zbuild-std=std,panic_unwind --target "$mingw_target" >&2 || return 1
    rm "$build/$mingw_target"/release/deps/libempty-*
    cp "$build/$mingw_target"/release/deps/*.{rlib,rmeta} "$rustlib/$mingw_target/lib/" || return 1
    rm -rf "$build"
    make_math_library "$rustlib/$mingw_target/lib" || return 1
    touch "$mingw_toolchain/complete"
}

# `make_math_library FOLDER` writes an import library for the maths of Windows' own C library, which a build with
# Microsoft's tools uses too. MinGW's `fma` rounds twice, which spoils remainders and the sines of large angles.
make_math_library() {
    printf '%s\n' EXPORTS hypot ldexp \
        {{,a}{sin,cos,tan}{,h},atan2,cbrt,ceil,exp{,2,m1},floor,fma,fmod,log{,2,10,1p},pow,rint,round,trunc}{,f} >"$1/ucrt-math.def"
    x86_64-w64-mingw32-dlltool -d "$1/ucrt-math.def" -D api-ms-win-crt-math-l1-1-0.dll -l "$1/libucrt-math.a"
}

mingw_target_dir() { realpath -m "${CARGO_TARGET_DIR:-$repo/target}/mingw"; }

# Runs a command in an environment in which cargo builds for Windows.
with_mingw_toolchain() {
    local bin=$mingw_toolchain/bin
    local flags=("--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo" "--remap-path-prefix=$mingw_toolchain=/toolchain"
        "-Lnative=$mingw_toolchain/lib/rustlib/$mingw_target/lib" -lucrt-math)
    env CARGO="$bin/cargo" RUSTC="$bin/rustc" RUSTDOC="$bin/rustdoc" CARGO_TARGET_DIR="$(mingw_target_dir)" \
        CARGO_ENCODED_RUSTFLAGS="$(IFS=$'\x1f'; echo "${flags[*]}")" "$@"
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
