# shellcheck shell=bash
# Finds or installs the browser and the packages that drive it.

# Installs Node.js, and the pinned packages of tests/page.
need_node_packages() {
    have npm || need_packages nodejs npm || return 1
    cmp -s tests/page/package-lock.json tests/page/node_modules/installed.json && return
    npm ci --prefix tests/page --silent --ignore-scripts --no-audit --no-fund >&2 &&
        cp tests/page/package-lock.json tests/page/node_modules/installed.json
}

find_chromium() { command -v "${CHROMIUM:-chromium}" || command -v chromium-browser || command -v google-chrome; }
