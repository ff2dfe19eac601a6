#!/usr/bin/env bash
# `check.sh PROGRAM [RELEASED]` tests with a real warpline that flash-and-run.sh refuses on the laptop
# what a board would refuse. RELEASED is the program of the release efc3bff.
set -euo pipefail
program=$(realpath "$1") released=${2:+$(realpath "$2")}
# shellcheck source=tests/deploy/helpers.sh
source "$(dirname "$0")/helpers.sh"

make_package some.deb warpline arm64
# `refuses TEXT OPTION...` expects the same refusal from a dry run and from a real one.
refuses() {
    gives 1 "$1" --check-with "$program" --dry-run "${@:2}" a@b
    never_says 'would log in'
    gives 1 "$1" --check-with "$program" --package some.deb "${@:2}" a@b
    called_nothing
}
accepts() { gives 0 "$1" --check-with "$program" --dry-run "${@:2}" a@b; }
mkdir site
settings() { printf '%s\n' "$@" >site/site.toml; }
config=(--config site/site.toml)

# shellcheck disable=SC2016
refuses 'did you mean `equidistant`' --lens equidistnt
# shellcheck disable=SC2016
refuses 'did you mean `ceiling`' --mount celing
refuses layout --layout qaud
refuses listen --listen 1.2.3:80800
refuses 'input' --input /dev/video0,size=wide
echo 'two words' >token
refuses 'one word' --token-file token
printf '\xff\xd8\xff\xe0\0\x10JFIF\0\1\1' >photo.jpg
refuses photo.jpg --calibration photo.jpg
settings 'mount = "wall"' '[views.a' 'yaw = 1'
refuses 'site/site.toml: line 2,' "${config[@]}"
settings 'qualty = 1'
refuses qualty "${config[@]}"
settings '[views.a]' 'map = "@floor.txt"'
echo 'source(x,' >site/floor.txt
refuses floor.txt "${config[@]}"
settings '[views.a]' 'size = "33x33"'
cp /bin/true mediamtx
gives 1 'H.264 cannot be 33x33' --check-with "$program" --dry-run "${config[@]}" --with-mediamtx mediamtx a@b
settings 'input = "rtsp://me:hush@camera/live,transport=tpc"'
refuses tpc "${config[@]}"
never_says hush

# The check runs on the copies, so it passes only if every file has been gathered.
npy() { python3 -c 'import struct, sys
numbers = [float(word) for word in sys.argv[2:]]
head = ("{\"descr\": \"<f8\", \"fortran_order\": False, \"shape\": %s}" % sys.argv[1]).replace("\"", "\x27").ljust(117) + "\n"
sys.stdout.buffer.write(b"\x93NUMPY\1\0\x76\0" + head.encode() + struct.pack("<%dd" % len(numbers), *numbers))' "$@"; }
npy '(3, 3)' 300 0 320 0 300 240 0 0 1 >K.npy
npy '(4, 1)' -0.04 0.003 0 0 >D.npy
echo 'param k = 1; source(k * x, y)' >site/floor.txt
echo '1 - r' >dim.txt
settings 'lens = "../K.npy"' 'view = "name=b,color=@../dim.txt"' '[views.a]' 'map = "@floor.txt"' 'param.k = 2'
WARPLINE_MOUNT=celing WARPLINE_CONFIG=none.toml accepts 'the settings are valid' "${config[@]}"
accepts 'the settings are valid' --calibration K.npy
accepts 'the settings are valid' --input csi://0 --listen 0.0.0.0:8554
says '- the camera, the GPU'

# What only the board has is named, and the rest is still judged.
settings 'lens = "/etc/warpline/a.yaml,camera=1"' 'token_file = "/etc/site/token"' '[views.a]' 'map = "@/etc/warpline/floor.txt"' 'param.k = 2'
accepts '- /etc/warpline/a.yaml, which lens names' "${config[@]}"
says '- the views and the outputs'
refuses celing "${config[@]}" --mount celing

[[ -n $released ]] || exit 0
# An older program that happens to be here must not refuse what the package's would accept.
settings '[masks.a]' 'points = [[0, 0], [1, 0], [1, 1]]'
gives 0 'may be too old' --check-with "$released" --dry-run "${config[@]}" a@b
gives 0 'the settings are valid' --check-with "$released" --dry-run --mount wall a@b
gives 1 celing --check-with "$released" --dry-run --mount celing a@b
# The package's own program has the last word.
make_package old.deb warpline "$(dpkg --print-architecture)" "$released"
gives 1 "the package's own warpline" --dry-run --package old.deb "${config[@]}" a@b
says masks
