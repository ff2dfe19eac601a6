#!/usr/bin/env bash
# Builds kernels/*.cu into kernels/prebuilt/, which is committed and embedded. Needs no CUDA toolkit.
#
#   build-kernels.sh           rebuild
#   build-kernels.sh --check   fail if the committed files differ from a fresh build
#
# In both modes it fails if a kernel spills registers, or needs more of them or more shared memory
# than a Jetson has.
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"

# These are the architectures of the Nano, TX2, V100, Xavier, Turing, A100, Ampere, Orin, Ada and
# Hopper. `src/backend/gpu/binaries.rs` embeds the cubins that suit the target processor.
cubins=(53 62 70 72 75 80 86 87 89 90)

have clang-14 || need_packages clang-14 || die "clang-14 is missing: install it, as other versions give other PTX"
ptxas=$(need_ptxas) || die "cannot fetch ptxas: it needs pip on x86-64 Linux"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/prebuilt"
cd "$repo/kernels"

# All kernels go into one module, so that start-up needs one module load and at most one JIT
# compilation.
printf '#include "%s"\n' ./*.cu ./h264/*.cu >"$work/kernels.cu"

# `make_ptx SM FILE [FLAG...]` compiles the kernels to PTX ISA 6.3, the newest that the driver of
# JetPack 4.2 reads. It strips the comments, because one of them names the compiler's build.
make_ptx() {
    clang-14 -x cuda -std=c++17 --cuda-device-only --cuda-gpu-arch="sm_$1" -nocudainc -nocudalib \
        -Wall -Werror -Wno-unknown-cuda-version -Xclang -target-feature -Xclang +ptx63 \
        -O3 -fno-strict-aliasing -ffp-contract=fast -Xclang -fcuda-short-ptr -mllvm -nvptx-short-ptr -I . "${@:3}" -S -o - - \
        <"$work/kernels.cu" |
        sed -e 's|[[:space:]]*//.*||' -e '/^[[:space:]]*$/d' >"$work/$2"
}
make_ptx 53 prebuilt/sm_53.ptx
make_ptx 72 prebuilt/sm_72.ptx
# The A100, the Orin and Hopper get a variant that is tuned for more JPEG blocks on each SM.
make_ptx 72 roomy.ptx -DJPEG_BLOCKS_PER_SM=6

for sm in "${cubins[@]}"; do
    case $sm in
        80 | 87 | 90) ptx=../roomy.ptx ;;
        *) ptx=sm_$((sm >= 72 ? 72 : 53)).ptx ;;
    esac
    (cd "$work/prebuilt" && "$ptxas" -v -O3 -arch "sm_$sm" -o "sm_$sm.cubin" "$ptx") \
        2>"$work/report" || die "ptxas refuses the kernels for sm_$sm: $(cat "$work/report")"
    awk -v sm="$sm" -f "$repo/scripts/lib/kernel-resources.awk" "$work/report" >>"$work/prebuilt/resources.txt" ||
        die "a kernel does not fit sm_$sm"
done

# The Xavier's kernels stay as they are, so that its binary can be checked for them. The others would take a third of it.
find "$work/prebuilt" -name 'sm_*' ! -name 'sm_72.*' -exec gzip -9 --no-name {} +

(sha256sum ./*.cu* ./h264/* && cd "$work" && sha256sum prebuilt/sm_*) | LC_ALL=C sort -k 2 >"$work/prebuilt/manifest.sha256"

if [[ ${1:-} == --check ]]; then
    diff -rq "$work/prebuilt" prebuilt >&2 || die "kernels/prebuilt is stale: run scripts/build-kernels.sh and commit it"
    say "kernels/prebuilt matches its sources"
else
    rm -rf prebuilt
    cp -r "$work/prebuilt" prebuilt
    grep '^sm_72' prebuilt/resources.txt >&2
fi
