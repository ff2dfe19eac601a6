# shellcheck shell=bash
# The suites `lint` and `clippy`, which run the formatters and linters for Rust, shell, JavaScript and Python.

# `sources PATTERN` lists the project's files that match, also outside a git checkout.
sources() { git ls-files "$@" 2>/dev/null || find . -name "$1" -not -path './target/*'; }

# These checks compile every dependency, which leaves no time for tests in a quick run.
suite_clippy() {
    cargo clippy --version >/dev/null || { cannot_run "clippy is missing"; return; }
    cargo clippy --locked --workspace --all-targets -- -D warnings
    RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --lib
}

suite_lint() {
    local files folder
    if cargo fmt --version >/dev/null; then
        cargo fmt --all --check
        rustfmt --check --edition 2024 fuzz/main.rs
    else
        cannot_run "rustfmt is missing"
    fi

    if have shellcheck || need_packages shellcheck; then
        mapfile -t files < <(sources '*.sh')
        shellcheck -x .ci/run "${files[@]}"
    else
        cannot_run "shellcheck is missing"
    fi

    if need_node_packages; then
        tests/page/node_modules/.bin/eslint -c tests/page/eslint.config.js src/server/page tests/page
    else
        cannot_run "eslint cannot be fetched"
    fi

    mapfile -t files < <(sources '*.py' && sources '*.pyi')
    if folder=$(need_wheel ruff 0.17.8); then
        "$folder/bin/ruff" check --quiet --no-cache "${files[@]}"
        "$folder/bin/ruff" format --quiet --no-cache --diff "${files[@]}"
    else
        cannot_run "ruff cannot be fetched"
    fi
    mapfile -t files < <(printf '%s\n' "${files[@]}" | grep -v python/tests/)
    if folder=$(need_wheel mypy 2.5.0); then
        PYTHONPATH=$folder python3 -m mypy --strict --no-site-packages --ignore-missing-imports \
            --cache-dir "${CARGO_TARGET_DIR:-target}/mypy" "${files[@]}"
    else
        cannot_run "mypy cannot be fetched"
    fi
}
