#!/usr/bin/env bash
# Tests V4L2 capture, as root inside the guest. /dev/video0 is single-planar and /dev/video1 is
# multi-planar.
set -euo pipefail
warpline=/opt/test/warpline driver=/sys/bus/platform/drivers/vivid pid=
run=("$warpline" run --backend cpu --lens 'pinhole,fov=90' --view 'fov=90,size=64x2,antialias=off')
cd "$(mktemp -d)"
touch log

die() { echo "camera: $*" >&2; tail -n 20 log >&2; exit 1; }
says() { grep -qF -- "$1" log || die "nothing says \`$1\`"; }
control() { v4l2-ctl -d "${2:-/dev/video0}" -c "$1"; }
now_ms() { echo $((${EPOCHREALTIME/./} / 1000)); }
unplug() { echo vivid.0 >$driver/unbind; }
plug() { echo vivid.0 >$driver/bind; }
stop() { kill "$pid"; wait "$pid" || die "the status after SIGTERM is $?"; pid=; }

# Leaves the cameras as they were, for later cases.
clean_up() {
    [[ -z $pid ]] || { kill "$pid"; wait "$pid"; } || true
    [[ ! -e $driver/vivid.0 ]] || unplug
    plug
    udevadm settle
}
trap clean_up EXIT

# These are Y, Cb and Cr of the eight 75% colour bars in limited-range BT.601, as the standard gives
# them.
bars=(180 162 131 112 84 65 35 16 128 44 156 72 184 100 212 128 128 142 44 58 198 212 114 128)
# vivid computes its grey format with the luma weights of BT.709.
greys=(180 168 145 133 63 51 28 16 128 128 128 128 128 128 128 128 128 128 128 128 128 128 128 128)

# `shows INPUT LEVELS...` succeeds if the middle of each colour bar has these levels, within 3.
shows() {
    local input=$1 expected=("${@:2}") samples index place
    # vivid shows only its counters, because its full on-screen text covers the middle of the
    # picture.
    timeout 30 "${run[@]}" -i "$input,ctrl.osd_text_mode=1" --frames 2 -o bars.y4m 2>log || die "$input gives no frames"
    read -ra samples < <(tail -c 192 bars.y4m | od -An -v -tu1 -w192)
    for index in {0..23}; do
        place=$((index < 8 ? 8 * index + 4 : 128 + 4 * (index - 8) + 2))
        if (((samples[place] - expected[index]) ** 2 > 9)); then
            echo "sample $index is ${samples[place]}, not ${expected[index]}" >>log
            return 1
        fi
    done
}

formats() {
    local device format io levels input
    for device in /dev/video0 /dev/video1; do
        for format in yuyv uyvy nv12 yuv420 rgb grey; do
            levels=("${bars[@]}")
            [[ $format != grey ]] || levels=("${greys[@]}")
            for io in userptr mmap; do
                input=$device,format=$format,size=320x180,io=$io
                shows "$input" "${levels[@]}" || die "$input has wrong colours"
                says "$format 320x180 at 30 fps"
                says "($io)"
            done
        done
    done
}

colours() {
    local device input
    for device in /dev/video0 /dev/video1; do
        input=$device,size=320x180,ctrl.y_cbcr_encoding=2,ctrl.quantization=1
        shows "$input" "${bars[@]}" || die "full-range BT.709 from $device is not converted"
        control y_cbcr_encoding=0,quantization=0 "$device"
    done
    ! shows "$input,matrix=bt601" "${bars[@]}" || die "matrix= has no effect"
    ! shows "$input,range=limited" "${bars[@]}" || die "range= has no effect"
    control y_cbcr_encoding=0,quantization=0 "$device"
}

refused_memory() {
    local call
    for call in reqbufs qbuf streamon; do
        shows "/dev/video0,size=320x180,ctrl.inject_vidioc_${call}_error=0" "${bars[@]}" || die "no picture after $call failed"
        says "(mmap)"
    done
}

start() {
    rm -f live.y4m
    : >log
    "${run[@]}" -i "$1" -o live.y4m 2>>log &
    pid=$!
}
written() { stat -c %s live.y4m 2>/dev/null || echo 0; }

# `within MILLISECONDS WHAT COMMAND...` repeats the command until it succeeds, and fails at the
# timeout.
within() {
    local end=$(($(now_ms) + $1))
    until "${@:3}"; do
        (($(now_ms) < end)) || die "$2: not within $1 ms"
        sleep 0.05
    done
}
logs() { within 15000 "\`$1\` in the log" grep -qF -- "$1" log; }
has_grown() { (($(written) > $1 + 400)); }
await_frames() { within "${2:-3000}" "frames $1" has_grown "$(written)"; }

faults() {
    start "/dev/video0,size=320x180,io=$1,frozen_after=1"
    await_frames "at the start" 15000
    control inject_v4l2_buf_flag_error=1
    logs "marked it as damaged"
    await_frames "after a damaged one"
    control inject_fatal_streaming_error=1
    logs "cannot read a frame"
    await_frames "after a fatal error"
    control percentage_of_dropped_buffers=100
    logs "no frame has come for"
    control percentage_of_dropped_buffers=0
    await_frames "after a silence"
    control osd_text_mode=2
    logs "frozen for 1 s"
    control osd_text_mode=0
    await_frames "after a freeze"
    stop
}

replugging() {
    local plugged
    unplug
    start /dev/video0,size=320x180
    logs "not connected"
    plug
    await_frames "from a camera that was absent at the start"
    # An open device node keeps its number, so the camera comes back under another number.
    exec 3</dev/video0
    unplug
    sleep 2
    plug
    plugged=$(now_ms)
    await_frames "after a replug"
    echo "frames were back $(($(now_ms) - plugged)) ms after the replug"
    exec 3<&-
    says "the camera is now /dev/video"
    stop
    unplug
    plug
    udevadm settle
}

listing() {
    local name
    start /dev/video0,size=320x180
    await_frames "at the start" 15000
    timeout 3 "${run[@]}" -i /dev/video0 -o other.y4m 2>>log || true
    says "another program is using the camera"
    "$warpline" doctor >>log 2>&1 || die "the doctor objects to a camera in use"
    grep -q 'ok  *camera  *vivid' log || die "the doctor misses the camera"
    "$warpline" cameras >>log
    says "640x360 at"
    says "brightness: 0 to 255, default 128"
    # Both of vivid's cameras claim one stable name, and either may get it.
    name=$("$warpline" cameras --json | sed -n 's/.*"input": "\(.*\)".*/\1/p' | sort | head -n 1)
    await_frames "after being listed"
    stop
    [[ $name == /dev/v4l/by-path/* ]] || die "\`$name\` is no stable name"
    shows "$name" "${bars[@]}" || die "the listed input $name has wrong colours"
    setpriv --reuid nobody --regid nogroup --clear-groups "$warpline" doctor >log 2>&1 || true
    says "no permission to open /dev/video0"

    start /dev/video0,format=mjpeg
    logs "does not give format=mjpeg; it offers yuyv"
    stop
}

for step in formats colours refused_memory listing "faults userptr" "faults mmap" replugging; do
    $step
    echo "camera: $step passed at $SECONDS s"
done
