# shellcheck shell=bash
# shellcheck source=scripts/lib/toolchain.sh
source scripts/lib/toolchain.sh

# Installs the programs that results are compared with, and makes the tests insist on them.
need_oracles() {
    local required=()
    need_packages ffmpeg libjpeg-turbo-progs python3-opencv || true
    if have ffmpeg; then required+=(ffmpeg); else cannot_run "comparisons with ffmpeg, which is missing"; fi
    if have djpeg; then required+=(libjpeg); else cannot_run "comparisons with libjpeg-turbo, which is missing"; fi
    if /usr/bin/python3 -c 'import cv2' 2>/dev/null || python3 -c 'import cv2' 2>/dev/null; then
        required+=(opencv)
    else
        cannot_run "comparisons with OpenCV, which is missing"
    fi
    need_packages gstreamer1.0-{tools,plugins-base,plugins-good,plugins-bad,plugins-ugly,libav} || true
    if have gst-launch-1.0; then required+=(gstreamer); else cannot_run "inputs through GStreamer, which is missing"; fi
    need_packages python3-gi gir1.2-gst-rtsp-server-1.0 openssl || true
    if /usr/bin/python3 -c 'import gi; gi.require_version("GstRtspServer", "1.0")' 2>/dev/null; then
        required+=(gstreamer-rtsp-server)
    else
        cannot_run "reading from GStreamer's RTSP server, which is missing"
    fi
    if WARPLINE_TEST_MEDIAMTX=$(need_mediamtx); then
        export WARPLINE_TEST_MEDIAMTX
        required+=(mediamtx)
    else
        cannot_run "RTSP input; MediaMTX comes from conda-forge, through micromamba, mamba or conda"
    fi
    if WARPLINE_TEST_PTXAS=$(need_ptxas); then
        export WARPLINE_TEST_PTXAS
        required+=(ptxas)
    else
        cannot_run "assembling formulas, which needs ptxas"
    fi
    if unshare -rm true 2>/dev/null; then required+=(namespaces); else skip "failing disks; there are no user namespaces"; fi
    if [[ -d ${TEST_SAMPLES:-} ]]; then required+=(samples); else skip "real photographs; TEST_SAMPLES names no folder"; fi
    WARPLINE_TEST_REQUIRE=$(IFS=,; echo "${required[*]}")
    export WARPLINE_TEST_REQUIRE
}

# Prints the path of the released binary, which it builds from the repository's history.
build_released() {
    local commit=efc3bff folder
    folder=$tools/released-$commit
    if [[ ! -x $folder/warpline ]]; then
        say "building the release $commit"
        rm -rf "$folder"
        mkdir -p "$folder/source"
        git archive "$commit" | tar -x -C "$folder/source" || return 1
        (cd "$folder/source" && CARGO_TARGET_DIR=target cargo build --quiet --locked --profile smoke --bin warpline) >&2 || return 1
        mv "$folder/source/target/smoke/warpline" "$folder/"
        rm -rf "$folder/source"
    fi
    echo "$folder/warpline"
}

# Everything in `cargo test`, with the simulated Xavier as the GPU.
suite_rust() {
    local simulator=${CARGO_TARGET_DIR:-$PWD/target}/xavier
    need_oracles
    if git cat-file -e 'efc3bff^{commit}' 2>/dev/null; then
        WARPLINE_TEST_RELEASED=$(one_at_a_time released build_released)
        export WARPLINE_TEST_RELEASED WARPLINE_TEST_REQUIRE+=,released
    else
        skip "rolling back to the released binary; this checkout lacks its history"
    fi
    if have faketime || need_packages faketime; then WARPLINE_TEST_REQUIRE+=,faketime; else cannot_run "wrong clocks; faketime is missing"; fi
    [[ -z ${WARPLINE_TEST_MEDIAMTX:-} ]] || ! have ffmpeg || tests/deploy/mediamtx.sh "$WARPLINE_TEST_MEDIAMTX"
    if have g++ || need_packages g++; then
        need_packages libavcodec-dev || true
        scripts/build-simulator.sh "$simulator"
        if [[ -e $simulator/11.4/libnvcuvid.so.1 ]]; then WARPLINE_TEST_REQUIRE+=,nvdec; else cannot_run "the stand-in for NVDEC needs libavcodec-dev"; fi
        export WARPLINE_TEST_SIMULATOR=$simulator WARPLINE_TEST_REQUIRE+=,gpu,simulator
        LD_LIBRARY_PATH=$simulator/11.4 cargo test --locked --no-fail-fast
    else
        cargo test --locked
        cannot_run "the simulated Xavier needs g++"
    fi
    have dpkg-deb || { cannot_run "the dry run of a deployment; dpkg-deb is missing"; return; }
    tests/deploy/check.sh "${CARGO_TARGET_DIR:-target}/debug/warpline" "${WARPLINE_TEST_RELEASED:-}"
}

# The tests that are light enough to run unoptimised, which builds in a third of the time.
suite_smoke() {
    cargo test --locked --profile smoke --lib --test cli -- spec:: view:: geometry::lens_models settings:: formula::tests:: \
        gpu::binaries pipeline:: http:: access::
}

# Misusing memory that the GPU has, or declaring a driver call wrongly, must not compile.
suite_borrows() {
    local said line code planted=src/backend/gpu/driver/misuse_tests.rs
    said=$(cargo clippy --locked --lib --profile test --message-format json -- --cfg planted_wrong_access 2>&1) &&
        die "a wrong access compiles"
    grep -q '// refused: ' "$planted" || die "$planted marks no line as refused"
    # Each line of the output is one message, whose rendered text shows the source line that it is about.
    while read -r line code; do
        grep -F "error[$code]" <<<"$said" | grep -F "$planted:$line:" >/dev/null || die "$planted:$line is not refused with $code"
    done < <(awk '/\/\/ refused: / { print NR, $NF }' "$planted")
}

suite_gpu() {
    if [[ -e /dev/nvidiactl || -e /dev/nvmap || -e /dev/dxg ]]; then
        WARPLINE_TEST_REQUIRE=gpu,real-gpu cargo test --locked --lib gpu::
    else
        skip "this machine has no NVIDIA GPU; scripts/pack-gpu-tests.sh packs the tests for one that has"
    fi
}
