# shellcheck shell=bash disable=SC2154
# The suite `container`, which builds the image with podman and plays streams from it. It runs as root.
#
# WARPLINE_BIN names an x86-64 binary to use instead of a fresh portable one. The aarch64 image then takes what dist/ has.
# shellcheck source=scripts/lib/toolchain.sh
source scripts/lib/toolchain.sh
# shellcheck source=scripts/lib/podman.sh
source scripts/lib/podman.sh
# shellcheck source=scripts/lib/manifests.sh
source scripts/lib/manifests.sh

# `build_image ARCH TAG [ARGUMENT...]` builds the committed Containerfile on a base that is made here.
build_image() {
    podman build --quiet --format docker --arch "$1" --network host --pull-never --tag "localhost/warpline-test:$2" \
        --build-arg "BASE=localhost/warpline-base-$1" "${@:3}" -f packaging/container/Containerfile "$scratch/dist"
}

# `serve TAG [FLAG...]` starts the container `camera` as the guide says to, and maps its ports to other numbers.
serve() {
    http=127.0.0.1:$(free_port) rtsp=127.0.0.1:$(free_port)
    podman run --detach --name "$camera" --hostname hall --read-only --cap-drop all --security-opt no-new-privileges \
        --network slirp4netns -p "$http:8080" -p "$rtsp:8554" -v "$scratch/files:/files:ro" -v "$camera:/var/lib/warpline" \
        -e WARPLINE_TOKEN_FILE=/files/token -e WARPLINE_DISCOVERY=false -e WARPLINE_INPUT=demo,size=256x256,fps=5 \
        -e WARPLINE_VIEW=name=door,size=160x96,label=on "${@:2}" "localhost/warpline-test:$1" >/dev/null
    within 120 "an answer from the container" curl -sS "http://$http/healthz"
}

# Stops the container, which must end by itself, and keeps its volume.
stop_serving() {
    podman stop --time 10 "$camera" >/dev/null
    [[ $(podman inspect -f '{{.State.ExitCode}}' "$camera") == 0 ]] || die "the container did not stop cleanly"
    podman rm "$camera" >/dev/null
}

ask() { curl -sS --fail-with-body -u any:steering "${@:2}" "http://$http$1"; }

# `onvif SERVICE OPERATION [ARGUMENTS]` prints the reply.
onvif() {
    ask /onvif/device_service -H 'Content-Type: application/soap+xml' -d "<Envelope xmlns='http://www.w3.org/2003/05/soap-envelope'>
        <Body><$2 xmlns='http://www.onvif.org/ver10/$1/wsdl'>${3:-}</$2></Body></Envelope>"
}

# `plays URL STREAM` decodes five frames, and expects ffmpeg to name the stream's codec and size as in `h264.*160x96`.
plays() {
    local said transport=()
    [[ $1 != rtsp:* ]] || transport=(-rtsp_transport tcp)
    said=$("${inside[@]}" timeout 120 ffmpeg -hide_banner -nostdin -xerror "${transport[@]}" -i "$1" -frames:v 5 -f null - 2>&1) || die "$1 does not play: $said"
    { grep -q "Video: $2" <<<"$said" && grep -q 'frame= *5 ' <<<"$said"; } || die "$1 gave no five frames of $2: $said"
}

once() { podman run --rm --network none --read-only "${@:2}" "localhost/warpline-test:plain" "$1"; }

check_without_a_gpu() {
    local identity
    refuses 'set token or token_file' once run
    expect_words "the doctor" "$(once doctor)" "under Podman" "--device nvidia.com/gpu=all" "PACKAGES='ffmpeg'"

    serve plain -e TZ=Asia/Kathmandu
    [[ $(podman exec "$camera" sh -c 'id -u; date +%z' | xargs) == "10001 +0545" ]] || die "the user or the time zone is wrong"
    within 30 "a passing health check" podman healthcheck run "$camera"
    refuses 401 curl -sS --fail "http://$http/state"
    plays "http://any:steering@$http/views/door/stream" 'mjpeg.*160x96'
    # Behind a mapping, ONVIF gives the client's own host and HTTP port, and the container's RTSP port.
    expect_words ONVIF "$(onvif device GetCapabilities)" "http://$http/onvif/media_service"
    expect_words ONVIF "$(onvif media GetStreamUri '<ProfileToken>door</ProfileToken>')" rtsp://127.0.0.1:8554/door
    identity=$(onvif device GetDeviceInformation)
    ask /api/views/door/presets/till -X PUT -d '{"yaw": 30}' >/dev/null
    stop_serving

    # A new container, under a user that the image does not know, has the same state and identity.
    serve plain --user 4321
    expect_words "the view" "$(ask /api/views/door)" till
    [[ $(onvif device GetDeviceInformation) == "$identity" ]] || die "the ONVIF identity has changed"
    [[ $(ask /api/views/door/presets/exit -X PUT -d '{"yaw": 60}' && podman exec "$camera" cat warpline.state.json) == *exit*exit* ]] ||
        die "another user cannot save the state"
    stop_serving

    # A camera that is down makes the container unhealthy, but it is still alive.
    serve plain -e WARPLINE_INPUT=rtsp://127.0.0.1:9/absent
    podman exec "$camera" warpline health --alive
    refuses "no frames" podman exec "$camera" warpline health
    ! podman healthcheck run "$camera" || die "a container without frames counts as healthy"
    stop_serving

    # A job needs no token once the ports are off.
    podman run --rm --network none --read-only --env=WARPLINE_{LISTEN,RTSP_LISTEN,STATE_FILE}= localhost/warpline-test:plain \
        run -i demo,size=64x64 -o view.jpg

    serve ffmpeg
    podman kill --signal HUP "$camera" >/dev/null
    plays "rtsp://any:steering@$rtsp/door" 'h264.*160x96'
    expect_words "the log" "$(podman logs "$camera" 2>&1)" reload
    stop_serving
}

# Fills `compute` and `video` with flags that mount the simulated driver where NVIDIA's runtime mounts the real one.
prepare_driver() {
    local simulator=${CARGO_TARGET_DIR:-$repo/target}/xavier folder=/usr/lib/x86_64-linux-gnu
    scripts/build-simulator.sh "$simulator"
    mkdir "$scratch/driver"
    cp "$simulator"/11.4/* "$scratch/driver"
    compute=(-v "$scratch/driver/libcuda.so.1:$folder/libcuda.so.1:ro" --device /dev/null:/dev/nvidiactl -e XAVIER_SIM_DISCRETE=1)
    # The stand-in for NVDEC decodes with libavcodec, which the image lacks.
    mkdir "$scratch/driver/more"
    ldd "$scratch/driver/libnvcuvid.so.1" | awk '$3 ~ /^\// && $1 !~ /^lib[cm]\.so/ { print $3 }' | xargs cp -t "$scratch/driver/more"
    video=(-v "$scratch/driver/libnvcuvid.so.1:$folder/libnvcuvid.so.1:ro" -v "$scratch/driver/more:/more:ro" -e LD_LIBRARY_PATH=/more)
}

check_with_a_gpu() {
    expect_words "the doctor" "$(once doctor "${compute[@]}" -e NVIDIA_DRIVER_CAPABILITIES=compute)" \
        "works on this GPU" "NVIDIA_DRIVER_CAPABILITIES=compute,video"
    expect_words "the doctor" "$(once doctor "${compute[@]}" "${video[@]}")" "the GPU decodes H.264" "0 failures"
    serve plain "${compute[@]}" "${video[@]}" -e WARPLINE_BACKEND=cuda -e WARPLINE_INPUT=/files/camera.mp4 -e WARPLINE_LOOP=true
    plays "rtsp://any:steering@$rtsp/door" 'h264.*160x96'
    expect_words "the log" "$(podman logs "$camera" 2>&1)" "decoded by NVDEC" "own encoder"
    stop_serving
}

# Starts the Compose file's camera through podman's API, and plays what Frigate's settings name.
check_compose_runs() {
    local address project=(--project-name "$camera" -f "$scratch/compose/compose.yaml" -f "$scratch/compose/test.yaml")
    # There is no NVIDIA runtime, and no network is wanted.
    cat >"$scratch/compose/test.yaml" <<-'END'
	services:
	  hall: {deploy: !reset null, ports: !reset null, network_mode: none}
	END
    podman system service --time 0 "unix://$scratch/podman.sock" &
    within 30 "podman's socket" test -S "$scratch/podman.sock"
    DOCKER_HOST=unix://$scratch/podman.sock WARPLINE_IMAGE=localhost/warpline-test:ffmpeg WARPLINE_BACKEND=cpu \
        "$compose" "${project[@]}" up --detach hall
    within 60 "a passing health check" podman healthcheck run "$camera-hall-1"
    local inside=(nsenter --net --target "$(podman inspect -f '{{.State.Pid}}' "$camera-hall-1")")
    for address in $(frigate_addresses | grep ^rtsp); do plays "${address/@hall/@127.0.0.1}" h264; done
    podman rm --force "$camera-hall-1" >/dev/null
}

check_aarch64() {
    [[ -e $scratch/dist/warpline-aarch64 ]] || { skip "the aarch64 image; dist/ has no binary for it"; return; }
    { need_qemu && [[ -e /proc/sys/fs/binfmt_misc/qemu-aarch64 ]]; } || { cannot_run "the aarch64 image, which needs qemu in binfmt_misc"; return; }
    need_debian_image warpline-base-arm64 arm64 apt
    build_image arm64 aarch64
    serve aarch64
    [[ $(podman exec "$camera" uname -m) == aarch64 ]] || die "the aarch64 image is not one"
    plays "http://any:steering@$http/views/door/stream" 'mjpeg.*160x96'
    stop_serving
}

# Every container and volume that the suite makes has `$camera` in its name.
remove_containers() {
    (($1 == 0)) || podman ps --all --quiet --filter "name=$camera" | xargs -rn1 podman logs --tail 20 || true
    jobs -p | xargs -r kill
    {
        podman ps --all --quiet --filter "name=$camera" | xargs -r podman rm --force --volumes
        podman volume ls --quiet --filter "name=$camera" | xargs -r podman volume rm
    } >/dev/null || true
    rm -rf "$scratch"
}

suite_container() {
    local compose http rtsp compute video inside=() added
    [[ $EUID == 0 && $(uname -m) == x86_64 ]] || { cannot_run "it needs root on x86-64"; return; }
    { need_podman && need_packages slirp4netns ffmpeg curl libavcodec-dev && compose=$(need_compose); } ||
        { cannot_run "podman or another tool cannot be had"; return; }
    need_debian_image warpline-base-amd64 amd64 apt
    if [[ -z ${WARPLINE_BIN:-} ]]; then
        scripts/build-x86_64.sh --no-container
        scripts/build-aarch64.sh --no-container
    fi
    # The suite runs the health checks itself, so podman needs no timer from systemd.
    export DISABLE_HC_SYSTEMD=true
    scratch=$(mktemp -d) camera=camera$$
    trap 'remove_containers $?' EXIT
    mkdir "$scratch"/{dist,files}
    cp "${WARPLINE_BIN:-dist/warpline-x86_64}" "$scratch/dist/warpline-x86_64"
    [[ ! -e dist/warpline-aarch64 ]] || cp dist/warpline-aarch64 "$scratch/dist"
    echo steering >"$scratch/files/token"
    ffmpeg -v error -f lavfi -i testsrc2=size=256x256:rate=5:duration=2 "$scratch/files/camera.mp4"
    copy_manifests "$scratch" demo,size=256x256,fps=5

    build_image amd64 plain
    build_image amd64 ffmpeg --build-arg PACKAGES=ffmpeg
    added=$(($(podman inspect -f '{{.Size}}' localhost/warpline-{test:plain,base-amd64} | paste -sd-) - $(stat -c %s "$scratch/dist/warpline-x86_64")))
    ((added < 10000000)) || die "besides the binary, the image adds $added bytes to its base"
    check_without_a_gpu
    prepare_driver
    check_with_a_gpu
    check_compose_runs
    check_aarch64
}
