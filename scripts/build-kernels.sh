#!/usr/bin/env bash
# Builds the kernels into kernels/prebuilt/, which is committed and embedded. Needs no CUDA toolkit.
#
#   build-kernels.sh [MODULE...]           rebuild these modules, or all
#   build-kernels.sh --check [MODULE...]   fail if the committed files differ from a fresh build
#
# The module `service` holds kernels/*.cu and kernels/h264/. Each kernels/library/NAME.cu is a module of its own, which
# only the library loads. It is built into kernels/prebuilt/NAME/.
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
cd "$repo/kernels"
shopt -s nullglob

# `make_ptx SM SOURCE FILE [FLAG...]` compiles SOURCE to PTX ISA 6.3, the newest that the driver of
# JetPack 4.2 reads. It strips the comments, because one of them names the compiler's build.
make_ptx() {
    clang-14 -x cuda -std=c++17 --cuda-device-only --cuda-gpu-arch="sm_$1" -nocudainc -nocudalib \
        -Wall -Werror -Wno-unknown-cuda-version -Xclang -target-feature -Xclang +ptx63 \
        -O3 -fno-strict-aliasing -ffp-contract=fast -Xclang -fcuda-short-ptr -mllvm -nvptx-short-ptr -I . "${@:4}" -S -o - - \
        <"$2" |
        sed -e 's|[[:space:]]*//.*||' -e '/^[[:space:]]*$/d' >"$work/$3"
}

# `make_cubin SM FOLDER PTX` assembles PTX, whose path is relative to FOLDER, and lists what its kernels need.
make_cubin() {
    (cd "$work/$2" && "$ptxas" -v -O3 -arch "sm_$1" -o "sm_$1.cubin" "$3") \
        2>"$work/report" || die "ptxas refuses the kernels for sm_$1: $(cat "$work/report")"
    awk -v sm="$1" -f "$repo/scripts/lib/kernel-resources.awk" "$work/report" >>"$work/$2/resources.txt" ||
        die "a kernel does not fit sm_$1"
}

# `write_manifest FOLDER SOURCE...` records the hashes of a module's sources and of what was built from them.
write_manifest() {
    (sha256sum "${@:2}" && cd "$work" && sha256sum "$1"/sm_*) | LC_ALL=C sort -k 2 >"$work/$1/manifest.sha256"
}

# All of the service's kernels go into one module, so that start-up needs one module load and at most one JIT
# compilation.
build_service() {
    printf '#include "%s"\n' ./*.cu ./h264/*.cu >"$work/kernels.cu"
    make_ptx 53 "$work/kernels.cu" prebuilt/sm_53.ptx
    make_ptx 72 "$work/kernels.cu" prebuilt/sm_72.ptx
    # The A100, the Orin and Hopper get a variant that is tuned for more JPEG blocks on each SM.
    make_ptx 72 "$work/kernels.cu" roomy.ptx -DJPEG_BLOCKS_PER_SM=6
    for sm in "${cubins[@]}"; do
        case $sm in
            80 | 87 | 90) make_cubin "$sm" prebuilt ../roomy.ptx ;;
            *) make_cubin "$sm" prebuilt "sm_$((sm >= 72 ? 72 : 53)).ptx" ;;
        esac
    done
    # The Xavier's kernels stay as they are, so that its binary can be checked for them. The others would take a third of it.
    find "$work/prebuilt" -maxdepth 1 -name 'sm_*' ! -name 'sm_72.*' -exec gzip -9 --no-name {} +
    write_manifest prebuilt ./*.cu* ./h264/*
}

build_library_module() {
    local folder=prebuilt/$1 sources
    [[ -f library/$1.cu ]] || die "there is no kernels/library/$1.cu"
    echo "#include \"library/$1.cu\"" >"$work/kernels.cu"
    make_ptx 53 "$work/kernels.cu" "$folder/sm_53.ptx" -MD -MF "$work/sources"
    make_ptx 70 "$work/kernels.cu" volta.ptx
    for sm in "${cubins[@]}"; do
        if ((sm >= 70)); then make_cubin "$sm" "$folder" ../../volta.ptx; else make_cubin "$sm" "$folder" sm_53.ptx; fi
    done
    gzip -9 --no-name "$work/$folder"/sm_*
    mapfile -t sources < <(grep -oE '[^ ]+\.cuh?\b' "$work/sources" | xargs realpath --relative-to=. | sort -u)
    write_manifest "$folder" "${sources[@]/#/./}"
}

check=
[[ ${1:-} != --check ]] || { check=yes && shift; }
modules=("$@")
if ((!$#)); then
    modules=(service)
    for source in library/*.cu; do modules+=("$(basename "$source" .cu)"); done
    for folder in prebuilt/*/; do
        [[ -f library/$(basename "$folder").cu ]] || die "kernels/$folder has no source: remove it"
    done
fi

for module in "${modules[@]}"; do
    folder=prebuilt/$module
    [[ $module != service ]] || folder=prebuilt
    rm -rf "$work/prebuilt"
    mkdir -p "$work/$folder"
    if [[ $module == service ]]; then build_service; else build_library_module "$module"; fi
    if [[ $check ]]; then
        cmp -s <(cd "$work" && find "$folder" -maxdepth 1 -type f -exec sha256sum {} + | sort) \
            <(find "$folder" -maxdepth 1 -type f -exec sha256sum {} + | sort) ||
            die "kernels/$folder is stale: run scripts/build-kernels.sh $module and commit it"
        say "kernels/$folder matches its sources"
    else
        mkdir -p "$folder"
        find "$folder" -maxdepth 1 -type f -delete
        cp "$work/$folder"/* "$folder"
        grep '^sm_72' "$folder/resources.txt" >&2
    fi
done
