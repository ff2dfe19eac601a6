#!/usr/bin/env bash
# The one test command. It installs what its suites need, and names any that it had to skip.
#
#   test.sh [--quick] [SUITE...]
#
# --quick runs the linters and the lightest tests. With CI set, a skip is a failure, but for those
# that need a real GPU or the sample files (TEST_SAMPLES), which no script can install.
set -uo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"
cd "$repo" || exit

quick_suites=(lint smoke units deploy)
# A full run takes these two lists side by side, since each leaves a core idle much of the time.
native_suites=(lint windows licenses units deploy flash guest kernels rust borrows gpu python page onvif soak cross install)
emulated_suites=(aarch64 wheel vm)
all_suites=("${native_suites[@]}" "${emulated_suites[@]}")

# A suite calls this to be counted as skipped, in whole or in part.
skip() { echo "$suite: $*" >>"$results/skipped"; }
cannot_run() { skip "$@" && [[ -z ${CI:-} ]]; }

for file in scripts/suites/*.sh; do
    # shellcheck source=/dev/null
    source "$file"
done

run_suites() {
    local start
    for suite; do
        echo "=== $suite"
        start=$SECONDS
        # Not as a condition, which would switch `set -e` off inside.
        (set -e; "suite_$suite")
        # shellcheck disable=SC2181
        (($? == 0)) || printf ' %s' "$suite" >>"$results/failed"
        echo "=== $suite took $((SECONDS - start)) s"
    done
}

case ${1:-} in
    --quick) shift; (($#)) || set -- "${quick_suites[@]}" ;;
    -h | --help) sed -n '2,/^set/s/^# \?//p' "$0"; echo "Suites: smoke ${all_suites[*]}"; exit ;;
esac
for suite; do
    declare -F "suite_$suite" >/dev/null || die "there is no suite $suite: choose from smoke ${all_suites[*]}"
done

results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT
touch "$results/skipped"
if (($#)); then
    run_suites "$@"
else
    set -- "${all_suites[@]}"
    # In pipelines, not in the background, so that Ctrl-C reaches both.
    { run_suites "${emulated_suites[@]}" 2>&1 | sed -u 's/^/arm64: /' >&3; } 3>&2 | {
        run_suites "${native_suites[@]}" </dev/null
        cat
    }
fi

sed 's/^/SKIPPED /' "$results/skipped"
[[ ! -e $results/failed ]] || die "FAILED:$(<"$results/failed")"
echo "passed: $*"
