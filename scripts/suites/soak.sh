# shellcheck shell=bash

# Runs a short version of each fault and soak test, with the simulated Xavier as the GPU.
suite_soak() {
    local target=${CARGO_TARGET_DIR:-$PWD/target} parts=(planted stdout year losses rtsp readers kills kills-h264 cpu) table reason status=0
    need_packages ffmpeg libjpeg-turbo-progs || true
    if have g++ || need_packages g++; then
        need_packages libavcodec-dev || true
        scripts/build-simulator.sh "$target/xavier"
        parts+=(cuda gpu route)
    fi
    if unshare -rm true 2>/dev/null; then parts+=(disk disk-h264); else skip "a full disk; there are no user namespaces"; fi
    [[ ${parts[*]} == *cuda* ]] || cannot_run "the simulated Xavier needs g++"
    # The example brings in the tests' dependencies, so the binary is the one that the `rust` suite has built.
    cargo build --locked --bin warpline --example soak-library
    table=$(scripts/soak.sh --quick --binary "$target/debug/warpline" "${parts[@]}") || status=$?
    echo "$table"
    while read -r reason; do cannot_run "$reason"; done < <(sed -n 's/^SKIPPED //p' <<<"$table")
    return "$status"
}
