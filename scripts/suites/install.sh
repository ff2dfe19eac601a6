# shellcheck shell=bash
# The suites `licenses` and `install`, which check what we distribute.
# shellcheck source=scripts/lib/toolchain.sh
source scripts/lib/toolchain.sh

# Checks that every dependency's licence is allowed, and that NOTICES.txt is current.
suite_licenses() {
    local deny
    scripts/write-notices.py --check
    deny=$(need_conda_program cargo-deny 0.19.0) || { cannot_run "cargo-deny cannot be fetched"; return; }
    "$deny" --locked check licenses
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    sed 's/"ISC", //' deny.toml >"$scratch/deny.toml"
    ! "$deny" --locked check --config "$scratch/deny.toml" licenses &>/dev/null || die "cargo-deny passes a licence that is not allowed"
}

# `picture_size FILE` prints the width and height of a picture, provided that ffmpeg decodes it
# without an error.
picture_size() {
    ffmpeg -nostdin -v error -xerror -i "$1" -f image2pipe -c:v pgm - 2>&1 | sed -n 2p
}

# `does_the_main_job PROGRAM` checks that an installed binary serves the demo and dewarps a photo.
# It runs in an empty folder, with none of the user's settings.
does_the_main_job() (
    cd "$(mktemp -d -p "$scratch")" || exit
    warpline=(env -i PATH="$PATH" "$1")
    "${warpline[@]}" --listen 127.0.0.1:0 -i demo,size=320x320 --view size=320x180 2>log &
    trap 'kill $! 2>/dev/null || true' EXIT
    for _ in {1..300}; do
        address=$(grep -o 'http://127.0.0.1:[0-9]*' log) && curl -sf --noproxy '*' "$address/healthz" >/dev/null && break
        sleep 0.2
    done
    for path in '' snapshot source/snapshot.jpg; do
        curl -sf --noproxy '*' -m 60 -o "got-${path%/*}" "$address/$path" || die "$1 does not serve /$path: $(<log)"
    done
    kill $!
    wait $! || die "$1 ended with status $?: $(<log)"
    grep -qi '<html' got- || die "$1 serves no page"
    [[ $(picture_size got-snapshot) == '320 180' ]] || die "$1 serves a wrong snapshot"

    mv got-source fisheye.jpg
    "${warpline[@]}" run -i fisheye.jpg --lens equidistant,fov=190 --view size=320x180 -o flat.jpg 2>log || die "$1: $(<log)"
    decibels=$(ffmpeg -nostdin -i flat.jpg -i got-snapshot -lavfi psnr -f null - 2>&1 | grep -oP 'average:\K\d+')
    ((decibels >= 20)) || die "$1 dewarps the saved frame unlike the live one: $decibels dB"
    "${warpline[@]}" licenses | cmp - <(cat "$repo/NOTICES.txt" "$repo/LICENSE")
    echo "${1#"$scratch/"} does the main job"
)

# `install_with_cargo ROOT ARGUMENT...` installs an unoptimised build. The installs from the crate
# and from git share one target directory, so the dependencies compile once.
install_with_cargo() {
    local built
    built=$(realpath -m "${CARGO_TARGET_DIR:-$scratch}/installing")
    (cd "$scratch" && cargo install --quiet --locked --profile smoke --target-dir "$built" --root "$@")
}

install_from_crate() {
    local crate=$1 size
    size=$(stat -c %s "$crate")
    ((size < 10000000)) || die "the crate has $size bytes, and crates.io takes 10 MB"
    mkdir "$scratch/source"
    tar -xf "$crate" -C "$scratch/source" --strip-components 1
    [[ ! -e $scratch/source/fuzz ]] || die "the crate holds fuzz/"
    install_with_cargo "$scratch/from-crate" --path "$scratch/source"
    rm -rf "$scratch/source"
    echo "the crate has $size bytes"
}

# Installs from a temporary git repository that holds the working tree's files, committed or not.
install_from_git() {
    local name=warpline-${scratch##*.}
    mkdir "$scratch/$name"
    git ls-files -zco --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$scratch/$name"
    git -C "$scratch/$name" init -q
    git -C "$scratch/$name" add -A
    git -C "$scratch/$name" -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm test
    install_with_cargo "$scratch/from-git" --git "file://$scratch/$name" warpline
    rm -rf "${scratch:?}/$name" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"$name"-*
}

# Builds the .deb and only unpacks it, because installing it would add a user to this machine. The
# vm suite installs and runs the Jetson's package.
install_from_deb() {
    local package=$scratch/warpline.deb maintainer='A Packager <packager@example.org>'
    strip -o "$scratch/stripped" "$scratch/from-crate/bin/warpline"
    DEBFULLNAME='A Packager' DEBEMAIL=packager@example.org \
        scripts/build-deb.sh "$(dpkg --print-architecture)" --binary "$scratch/stripped" --out "$package" >/dev/null
    [[ $(dpkg-deb -f "$package" Maintainer) == "$maintainer" ]] || die "the package ignores DEBFULLNAME or DEBEMAIL"
    dpkg-deb -x "$package" "$scratch/from-deb"
    cmp -n "$(stat -c %s NOTICES.txt)" NOTICES.txt "$scratch/from-deb/usr/share/doc/warpline/copyright"
    cmp examples/formulas/map/planet.txt "$scratch/from-deb/usr/share/doc/warpline/examples/formulas/map/planet.txt"
    ! grep -rF '](../../' "$scratch/from-deb/usr/share/doc/warpline" || die "the package's docs link to files that it lacks"
    have lintian || need_packages lintian || { cannot_run "lintian is missing"; return; }
    lintian --allow-root --fail-on error,warning --tag-display-limit 0 "$package"
}

# Installs warpline from the crate, from git and from the .deb, outside the checkout, and tries each
# result.
suite_install() {
    local program
    need_packages ffmpeg curl binutils git || true
    for program in ffmpeg curl strip git; do
        have "$program" || { cannot_run "$program is missing"; return; }
    done
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT

    cargo package --quiet --locked --no-verify --allow-dirty --target-dir "$scratch/packaged"
    install_from_crate "$scratch"/packaged/package/warpline-*.crate
    does_the_main_job "$scratch/from-crate/bin/warpline"
    if git rev-parse 2>/dev/null; then
        install_from_git
        does_the_main_job "$scratch/from-git/bin/warpline"
    else
        skip "installing from git; this is no repository"
    fi
    have dpkg-deb || { cannot_run "dpkg-deb is missing"; return; }
    install_from_deb
    does_the_main_job "$scratch/from-deb/usr/bin/warpline"
}
