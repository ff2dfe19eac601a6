# shellcheck shell=bash
# The suites `aarch64` and `aarch64-lib`, which check the cross-compiled Jetson binary.
# shellcheck source=scripts/lib/portable.sh
source scripts/lib/portable.sh

# `check_the_elf_check COMPILER` builds a small program with every fault, to prove that check_elf
# can fail.
check_the_elf_check() {
    local output
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    echo 'void call(void) {}' >"$scratch/extra.c"
    echo 'GLIBC_2.28 { call; };' >"$scratch/versions"
    echo "void call(void); char path[${max_binary_bytes[x86_64]}] = \"$HOME/.cargo/\"; int main(void) { call(); }" >"$scratch/bad.c"
    "$1" -shared -fPIC "$scratch/extra.c" -Wl,--version-script="$scratch/versions" -o "$scratch/libextra.so"
    "$1" "$scratch/bad.c" -L"$scratch" -lextra -Wl,-rpath,/opt/extra -o "$scratch/bad"
    ! output=$(check_elf x86_64 "$scratch/bad" 2>&1) || die "the ELF check passes a bad file"
    expect_words "the ELF check" "$output" "not for x86_64" "needs libextra.so" "PATH /opt/extra" "needs glibc 2.28" \
        "not under" "not embed sm_72.cubin" "not embed sm_72.ptx" "holds the build path"
}

# Sets up an emulated ARMv8.0 with glibc 2.17 and the simulated Xavier. It fills `skips` with the arguments that
# leave out the tests that spend their time in this machine's ffmpeg and GStreamer, in the simulator's kernels, or
# in plain geometry.
prepare_emulation() {
    local name simulator
    simulator=$(portable_target_dir)/xavier
    CXX=$toolchain/bin/aarch64-conda-linux-gnu-g++ scripts/build-simulator.sh "$simulator"
    need_oracles
    QEMU_LD_PREFIX=$(sysroot aarch64)
    export QEMU_LD_PREFIX WARPLINE_TEST_RUNNER="qemu-aarch64-static -cpu cortex-a57"
    export WARPLINE_TEST_SIMULATOR=$simulator WARPLINE_TEST_REQUIRE+=,gpu,simulator LD_LIBRARY_PATH=$simulator/11.4
    skips=()
    for name in accept:: inputs:: video recording rtsp gpu::tests::{every_,random_,jobs_,jpegs_,views_,frames_,rays_,edges_,shrunk_,small_} \
        h264::tests::{every_qp,noise_,a_,the_,pure_} cpu::tests::{exact_tiles,positions_,only_the_,jobs_,rays_,no_ordinary_} \
        zone_plate_is_as_sharp doctor::each_fault damaged_seeds_break_no_kernel slow_for_large_frames \
        fitting::{board,lines}::tests seam::tests calibrate:: calibrate_lines:: straighten an_oval_is_found every_lens_is_read_back \
        what_numpy_saves opencv_reads_the_files; do
        skips+=(--skip "$name")
    done
}

# These tests run natively, because only the binary that they drive has to be emulated.
test_the_jetson_binary() {
    prepare_emulation
    WARPLINE_BIN=$repo/dist/warpline-aarch64 cargo test --locked --test cli --test release -- "${skips[@]}"
}

# Builds the Jetson binary, and runs the command-line tests on it.
suite_aarch64() {
    need_toolchain || { cannot_run "the aarch64 toolchain cannot be fetched"; return; }
    check_the_elf_check "$toolchain/bin/aarch64-conda-linux-gnu-gcc"
    scripts/build-aarch64.sh --no-container
    need_qemu || { cannot_run "qemu-aarch64-static is missing"; return; }
    test_the_jetson_binary
}

# Builds the library's own tests for aarch64, and runs them. They hold each NEON routine to its reference.
suite_aarch64-lib() {
    need_toolchain || { cannot_run "the aarch64 toolchain cannot be fetched"; return; }
    need_qemu || { cannot_run "qemu-aarch64-static is missing"; return; }
    prepare_emulation
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=$WARPLINE_TEST_RUNNER portable_cargo aarch64 test --lib -- "${skips[@]}"
}
