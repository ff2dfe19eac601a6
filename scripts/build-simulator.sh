#!/usr/bin/env bash
# Builds the simulated Xavier, a stand-in for the CUDA driver that only tests use. The results are
# DIR/{10.2,11.4,stub}/libcuda.so.1. If the compiler has libavcodec, DIR/11.4 also gets libnvcuvid.so.1, a stand-in
# for NVDEC. With --windows it is a graphics card instead, and the results are DIR/nvcuda.dll and DIR/nvcuvid.dll.
#
#   [CXX=compiler] build-simulator.sh [DIR]      (default: target/xavier)
#   build-simulator.sh --windows [DIR]           (default: target/xavier-windows)
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"
# shellcheck source=scripts/lib/wine.sh
source "$repo/scripts/lib/wine.sh"

if [[ ${1:-} == --windows ]]; then
    system=windows out=$(realpath -m "${2:-$repo/target/xavier-windows}") cxx=x86_64-w64-mingw32-g++-posix
    need_packages g++-mingw-w64-x86-64-posix libffmpeg-nvenc-dev make || die "MinGW's g++ or NVIDIA's headers are missing"
    avcodec=$(need_mingw_avcodec) || die "libavcodec cannot be built for Windows"
else
    system=linux out=$(realpath -m "${1:-$repo/target/xavier}") cxx=${CXX:-g++}
    have "$cxx" || need_packages g++ || die "$cxx is missing: install a C++17 compiler"
fi
cd "$repo/tests/xavier"
mkdir -p "$out/objects"

# The build is skipped if neither the sources nor the compiler have changed since the last one.
has_avcodec=
if "$cxx" -x c++ -include libavcodec/version.h - -lavcodec -o /dev/null <<<"int main() {}" 2>/dev/null; then has_avcodec=yes; fi
mapfile -t library < <(find ../../kernels -path '*/library/*' -type f | LC_ALL=C sort)
stamp=$(cat ./* ../../kernels/*.cu* ../../kernels/h264/* "${library[@]}" "$repo/scripts/build-simulator.sh" <("$cxx" --version; echo "$has_avcodec") | sha256sum)
[[ $(cat "$out/stamp" 2>/dev/null) != "$stamp" ]] || exit 0

flags=(-std=c++17 -O2 -fPIC -fvisibility=hidden -fno-strict-aliasing -Wall -Werror -Wno-unknown-pragmas -Wno-psabi
    -I . -I ../../kernels '-DWARPLINE_PLATFORM="host_platform.h"')
[[ $("$cxx" -dumpmachine) != x86_64* ]] || ! grep -qw fma /proc/cpuinfo || flags+=(-mfma)
# GCC does not align the stack for AVX on Windows, and mistakes the way to the current fiber for a null pointer.
[[ $system != windows ]] || flags+=('-Wa,-muse-unaligned-vector-move' -Wno-array-bounds)

shopt -s nullglob
rm -f "$out"/objects/*.o
for source in {memory,streams,textures,threads,"system_$system"}.cpp library_*.cpp; do
    "$cxx" "${flags[@]}" -c "$source" -o "$out/objects/${source%.cpp}.o" &
done
for job in $(jobs -p); do wait "$job"; done

if [[ $system == windows ]]; then
    "$cxx" "${flags[@]}" -shared -static -DDRIVER_VERSION=11040 device.cpp launches.cpp "$out"/objects/*.o -o "$out/nvcuda.dll"
    # Only NVIDIA's headers are wanted from /usr/include, so it comes last.
    "$cxx" "${flags[@]}" -shared -static -I "$avcodec/include" -idirafter /usr/include nvcuvid.cpp "$out/nvcuda.dll" \
        -L "$avcodec/lib" -lavcodec -lavutil -lbcrypt -o "$out/nvcuvid.dll"
    echo "$stamp" >"$out/stamp"
    exit
fi

mkdir -p "$out"/{10.2,11.4,stub}
link=(-shared -static-libstdc++ -static-libgcc -pthread '-Wl,--exclude-libs,ALL' '-Wl,-z,nodelete')
for driver in 10.2:10020 11.4:11040; do
    "$cxx" "${flags[@]}" "${link[@]}" -Wl,-soname,libcuda.so.1 "-DDRIVER_VERSION=${driver#*:}" device.cpp launches.cpp "$out"/objects/*.o \
        -o "$out/${driver%:*}/libcuda.so.1" &
done
for job in $(jobs -p); do wait "$job"; done
if [[ $has_avcodec ]]; then
    "$cxx" "${flags[@]}" "${link[@]}" nvcuvid.cpp "$out/11.4/libcuda.so.1" -lavcodec -lavutil -o "$out/11.4/libnvcuvid.so.1"
fi
"$cxx" -x c -shared -nostdlib -fPIC -Wl,-soname,libcuda.so.1 stub.c -o "$out/stub/libcuda.so.1"
echo "$stamp" >"$out/stamp"
