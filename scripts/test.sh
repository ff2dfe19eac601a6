#!/usr/bin/env bash
# The one test command. It installs what its suites need, and names any that it had to skip.
#
#   test.sh [--quick | --slow] [SUITE...]
#
# --quick runs the fast linters and tests, and --slow the suites that a plain run leaves out.
# With CI set, a skip is a failure, but for those that need a real GPU or the sample files
# (TEST_SAMPLES), which no script can install.
set -uo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"
cd "$repo" || exit

# A run takes these two lists side by side, since each leaves a core idle much of the time.
first_suites=(lint clippy licenses units deploy flash rust borrows gpu page onvif soak cross manifests)
second_suites=(windows wheel python aarch64)
slow_suites=(kernels install cross-build aarch64-lib vm container wine release)
all_suites=(smoke "${first_suites[@]}" "${second_suites[@]}" "${slow_suites[@]}" guest)

# A suite calls this to be counted as skipped, in whole or in part.
skip() { echo "$suite: $*" >>"$results/skipped"; }
cannot_run() { skip "$@" && [[ -z ${CI:-} ]]; }

# `expect_words WHAT TEXT WORDS...` fails unless TEXT contains each of WORDS.
expect_words() {
    local words
    for words in "${@:3}"; do
        [[ $2 == *"$words"* ]] || die "$1 lacks \`$words\`: $2"
    done
}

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
    --quick) shift; first_suites=(lint units deploy) second_suites=(smoke) ;;
    --slow) shift; (($#)) || set -- "${slow_suites[@]}" ;;
    -h | --help) sed -n '2,/^set/s/^# \?//p' "$0"; echo "Suites: ${all_suites[*]}"; exit ;;
esac
for suite; do
    declare -F "suite_$suite" >/dev/null || die "there is no suite $suite: choose from ${all_suites[*]}"
done

results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT
touch "$results/skipped"
if (($#)); then
    run_suites "$@"
else
    set -- "${first_suites[@]}" "${second_suites[@]}"
    # In pipelines, not in the background, so that Ctrl-C reaches both.
    { run_suites "${second_suites[@]}" 2>&1 | sed -u 's/^/2: /' >&3; } 3>&2 | {
        run_suites "${first_suites[@]}" </dev/null
        cat
    }
    echo "the slow suites need --slow: ${slow_suites[*]}"
fi

sed 's/^/SKIPPED /' "$results/skipped"
[[ ! -e $results/failed ]] || die "FAILED:$(<"$results/failed")"
echo "passed: $*"
