#!/usr/bin/env bash
# Tests and benchmarks warpline on this machine's GPU. pack-gpu-tests.sh installs this script as
# run.sh. Pictures go to $OUT (default: ./out).
#
#   run.sh [tests] [sanitize] [doctor] [photos] [bench] [sweep] [formulas] [arrays] [h264] [route]
#          [cameras] [python] [python-bench] [soak]
#
# The default is all but cameras and soak. `h264` stands for `h264-compression h264-speed h264-instructions`.
#
# `sanitize` needs compute-sanitizer. The comparisons in `bench` need nvcc, ncu, ffmpeg, NumPy and
# OpenCV, those in `formulas` need NumPy and Numba, and the one in `arrays` needs CuPy. `h264` needs
# NumPy, ncu, and ffmpeg with libx264, and `route` and `cameras` need NumPy and that ffmpeg.
# `python` needs NumPy and pytest, and also tests with PyTorch, CuPy and Numba if they are there.
# `python-bench` compares with Numba, CuPy and OpenCV. `soak` runs the parts that use the GPU, or those in
# $SOAK_PARTS, and needs ffmpeg and djpeg.
set -euo pipefail
out=$(realpath -m "${OUT:-out}")
mkdir -p "$out"
cd "$(dirname "$0")"
export WARPLINE_TEST_REQUIRE=gpu,real-gpu
if command -v ffmpeg >/dev/null; then WARPLINE_TEST_REQUIRE+=,nvdec; else echo "video is neither decoded nor made: that needs ffmpeg"; fi

# Together, these tests run the pipeline's kernels.
racecheck_tests=(gpu::decode::tests::{the_habits,a_scan_that} gpu::tests::{jpegs_decode,many_jobs,levels_match,stats_count_what,small_views,views_that_share}
    gpu::tests::{labels_replace,masks_are_painted} gpu::h264::tests::{every_shape,noise_flat,the_search}
    gpu::arrays::tests::{sorts_match,axis_folds})

read -ra soak_parts <<<"${SOAK_PARTS:-gpu route route-4k rtsp kills-h264 disk-h264}"

photo() {
    ./warpline run --backend cuda -i "samples/$1" -o "$out/${1%.*}.jpg" "${@:2}"
}

# `time_h264 PART` runs one of the H.264 encoder's benchmarks, or one of the whole video route.
time_h264() {
    local picture=samples/hall_cam1.jpg footage=()
    if ! python3 -c 'import numpy' 2>/dev/null || ! command -v ffmpeg >/dev/null; then
        echo "skipped: it needs NumPy and ffmpeg"
        [[ $1 != speed ]] || ./warpline bench --h264
        return
    fi
    if [[ ! -e $picture ]]; then
        picture=$out/demo.png
        ./warpline run -i demo,size=2160x2160 --view projection=source -o "$picture" || return
    fi
    case $1 in
        compression)
            if [[ -e samples/vtest.avi ]]; then footage=(--footage samples/vtest.avi); else echo "footage skipped: packed without vtest.avi"; fi
            python3 benches/encoder/compression.py warpline --photo "$picture" "${footage[@]}" --out "$out"
            ;;
        instructions)
            command -v ncu >/dev/null || { echo "skipped: it needs ncu"; return; }
            python3 benches/encoder/instructions.py warpline "$picture" --out "$out"
            ;;
        speed) python3 benches/encoder/speed.py warpline "$picture" --out "$out" ;;
        route) python3 -B benches/video_route.py warpline "$picture" --out "$out" ;;
        cameras) python3 -B benches/cameras.py warpline "$picture" --out "$out" ;;
    esac
}

# Runs Python with the packed wheel on its path.
with_package() {
    [[ -d package/site ]] || python3 -m pip install --quiet --no-index --no-deps --target package/site package/*.whl
    PYTHONPATH=$PWD/package/site python3 "$@"
}

(($#)) || set -- tests sanitize doctor photos bench sweep formulas arrays h264 route python python-bench
for step; do
    echo "== $step"
    case $step in
        tests) ./tests gpu:: vision:: --skip misuse_tests --skip prebuilt --nocapture ;;
        sanitize)
            for tool in memcheck synccheck; do
                compute-sanitizer --tool "$tool" --error-exitcode 1 ./tests gpu:: --skip misuse_tests --skip prebuilt --skip indices_pass --skip long_sorts --skip a_real_driver_compiles --quiet --test-threads 4
            done
            # racecheck is slow, so its tests run in parallel, each in its own process.
            printf '%s\n' "${racecheck_tests[@]}" | xargs -P 0 -n 1 compute-sanitizer --tool racecheck --error-exitcode 1 ./tests --quiet
            ;;
        doctor) for memory in device mapped; do ./warpline doctor --memory "$memory"; done ;;
        photos)
            [[ -e samples/hall_cam1.jpg ]] || { echo "skipped: packed without TEST_SAMPLES"; continue; }
            photo hall_cam1.jpg --mount wall,roll=180 --view fov=110 \
                --lens kb,fx=991,fy=991,cx=1612,cy=1617,k1=0.03562009,k2=-0.02587979,k3=0.00564249,k4=-0.00107043
            photo surround_front.png --view fov=120,pitch=-15,size=1280x720 \
                --lens kb,fx=302.4531,fy=320.7462,cx=496.64,cy=331.1998,k1=-0.0437356,k2=0.0216925,k3=-0.0263888,k4=0.0084123
            ;;
        bench)
            if python3 -c 'import cv2' 2>/dev/null; then
                mapfile -t photo < <(find samples -name hall_cam1.jpg)
                python3 benches/all.py warpline "${photo[@]}" --out "$out"
            else
                echo "peers skipped: they need NumPy and OpenCV"
                ./warpline bench
            fi
            ;;
        sweep) ./warpline bench --sweep | tee "$out/sweep.txt" ;;
        formulas)
            if python3 -c 'import numpy' 2>/dev/null; then
                python3 benches/peers/formulas.py warpline
            else
                echo "peers skipped: they need NumPy"
                ./warpline bench --formulas
            fi
            ;;
        arrays)
            if python3 -c 'import cupy' 2>/dev/null; then
                python3 benches/peers/arrays.py warpline
            else
                echo "peer skipped: it needs CuPy"
                ./warpline bench --arrays
            fi
            ;;
        h264)
            # A part that misses its target must not keep the others from being measured.
            failed=
            for part in compression speed instructions; do
                echo "== h264-$part"
                time_h264 "$part" || failed+=" $part"
            done
            [[ -z $failed ]] || { echo "these failed, or missed a target:$failed" >&2; exit 1; }
            ;;
        h264-compression | h264-speed | h264-instructions | route | cameras) time_h264 "${step#h264-}" ;;
        python) with_package -m pytest -q package/python/tests ;;
        python-bench)
            with_package benches/python_maths.py
            with_package benches/python_dewarp.py
            ;;
        soak) python3 -B -m soak --binary ./warpline --no-skips "${soak_parts[@]}" | tee "$out/soak.txt" ;;
        *) echo "unknown step $step: the top of $0 lists the steps" >&2; exit 2 ;;
    esac
done
