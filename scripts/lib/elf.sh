# shellcheck shell=bash disable=SC2154
# Checks that a release binary is portable: its architecture, libraries, glibc version, size and
# embedded kernels. Source tools.sh first.

# JetPack 4 is based on Ubuntu 18.04, which has this glibc.
newest_glibc=2.27
# The x86-64 binary has kernels for more GPUs.
declare -gA max_binary_bytes=([aarch64]=20000000 [x86_64]=24000000)

hex() { od -An -v -tx1 "$1" | tr -d ' \n'; }

glibc_needed() { readelf -W --version-info "$1" | grep -o 'GLIBC_[0-9][0-9.]*' | cut -d_ -f2 | sort -V | tail -1; }

# `elf_faults ARCH FILE` prints one line for each reason why the file is not portable.
elf_faults() (
    export LC_ALL=C
    declare -A machines=([aarch64]=AArch64 [x86_64]=X86-64)
    headers=$(readelf -W --file-header --dynamic "$2" 2>/dev/null) || { echo "is not an ELF file"; exit; }
    grep -q "Machine:.*${machines[$1]}" <<<"$headers" || echo "is not for $1"
    grep -qF '[libc.so.6]' <<<"$headers" || echo "does not take glibc from the system, as the CUDA driver requires"
    sed -n 's/.*(NEEDED).*\[\(.*\)\]/needs \1/p' <<<"$headers" |
        grep -vE '^needs (lib(c|m|dl|rt|pthread|util|gcc_s)|ld-linux-(aarch64|x86-64))\.so\.[0-9]$' || true
    sed -n 's/.*(\(RPATH\|RUNPATH\)).*\[\(.*\)\]/has the \1 \2/p' <<<"$headers"

    glibc=$(glibc_needed "$2") || true
    printf '%s\n' "$glibc" "$newest_glibc" | sort -CV || echo "needs glibc $glibc, newer than $newest_glibc"
    size=$(stat -Lc %s "$2")
    ((size < ${max_binary_bytes[$1]})) || echo "has $size bytes, not under ${max_binary_bytes[$1]}"

    for kernel in sm_72.cubin sm_72.ptx sm_53.ptx.gz; do
        grep -qFf <(hex "$repo/kernels/prebuilt/$kernel") <(hex "$2") || echo "does not embed $kernel"
    done
    for path in "$repo/src" "${CARGO_TARGET_DIR:-$repo/target}/portable" "$tools" "$HOME/.cargo" "$HOME/.rustup"; do
        ! grep -qaF "$path/" "$2" || echo "holds the build path $path"
    done
)

# `check_elf ARCH FILE` reports the file's faults, and fails if there are any.
check_elf() {
    local faults fault
    have readelf || need_packages binutils || die "readelf is missing: install binutils"
    faults=$(elf_faults "$@")
    [[ -n $faults ]] || return 0
    while read -r fault; do say "$2 $fault"; done <<<"$faults"
    return 1
}
