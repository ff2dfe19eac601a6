# shellcheck shell=bash
# The suite `page`, which tests the control page, and that a browser plays the GPU's H.264.
# shellcheck source=scripts/lib/browser.sh
source scripts/lib/browser.sh

# Tests the page in a real browser, against the real service.
suite_page() {
    local browser target
    target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
    find_chromium >/dev/null || need_packages chromium || true
    if browser=$(find_chromium) && need_node_packages; then
        # This builds the binary with the same settings as the `rust` suite, whereas `cargo build`
        # would recompile the dependencies.
        cargo test --locked --test layers --no-run
        WARPLINE=$target/debug/warpline CHROMIUM=$browser node --test --test-concurrency=1 tests/page/{page,controls,undo,setup,masks,recorders}.test.js
        if have g++ || need_packages g++; then
            scripts/build-simulator.sh "$target/xavier"
            SIMULATOR=$target/xavier/10.2 WARPLINE=$target/debug/warpline CHROMIUM=$browser node --test tests/page/h264.test.js
        else
            cannot_run "playing the GPU's H.264; the simulated Xavier needs g++"
        fi
    else
        cannot_run "it needs Chromium, Node.js and the npm registry"
    fi
}
