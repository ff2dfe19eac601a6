#!/usr/bin/env bash
# Tests the parts of scripts/flash-and-run.sh that need no device: the options, the dry run and the
# staging of settings.
set -euo pipefail
# shellcheck source=tests/deploy/helpers.sh
source "$(dirname "$0")/helpers.sh"

# The script runs from a copy, so that it finds no warpline that happens to be built or installed here.
mkdir checkout && cp -r "$scripts"/../{scripts,systemd,packaging,Cargo.toml} checkout
scripts=$PWD/checkout/scripts
export CARGO_TARGET_DIR=$PWD/target
ln -s /bin/false bin/warpline
make_package some.deb warpline arm64
printf '\xef\xbb\xbfhush-token\r\n' >secret
echo 'hush-password' >password
echo 'calibration' >'my lens.yaml'

gives 0 USER@HOST --help
while read -r option; do says "$option"; done < <(sed -n '/^parse_options/,/^}/p' "$scripts/deploy/options.sh" | grep -o -- '--[a-z][a-z-]*')
gives 2 'name a device'
gives 2 'no option --frobnicate' --frobnicate a@b
gives 2 '--input needs a value' a@b --input
gives 2 '--input needs a value' --input --no-wait a@b
gives 2 'line break' --lens $'auto\ntoken = "x"' a@b
gives 2 'not USER@HOST' 'a@b c'
gives 2 'with --port' a@b:22
gives 2 'takes a number' --port 70000 a@b
gives 2 'not a readable file' --config missing.toml a@b
gives 2 'exclude each other' --status --uninstall a@b
gives 2 'no meaning' --rollback --mount wall a@b
gives 2 'takes no host' --rootfs . a@b
gives 2 'leave one out' --lens auto --calibration 'my lens.yaml' a@b
gives 1 'not a Debian package' --package password a@b
gives 1 'holds no token' --token-file /dev/null a@b
gives 2 'over ssh only' --rootfs . --with-mediamtx password
gives 2 'no meaning' --status --with-mediamtx password a@b
gives 1 'neither MediaMTX' --with-mediamtx password a@b
gives 2 'another port' --with-mediamtx password --rtsp-listen 0.0.0.0 a@b
gives 2 'no meaning' --rollback --rtsp-listen off a@b
for address in on camera:8554 1.2.3:8554 1.2.3.256 :65536 :0 a:b; do gives 2 'an IP address' --rtsp-listen $address a@b; done
for address in OFF 8555 :8555 localhost:8555 10.0.0.2 '[::]:8555' ::1; do gives 0 "take --rtsp-listen $address" --dry-run --rtsp-listen "$address" a@b; done
cp /bin/true mediamtx
tar -czf release.tar.gz password ./mediamtx
head -c 2000 release.tar.gz >cut.tar.gz
gives 1 'neither MediaMTX' --with-mediamtx cut.tar.gz a@b
for file in mediamtx release.tar.gz; do gives 0 'install MediaMTX' --dry-run --with-mediamtx $file a@b; done
gives 0 'c@d: would' --dry-run --package=some.deb --token-file secret --password-file password \
    --input rtsp://me:hush@camera/live a@b c@d
says 'rtsp://***@camera/live'
! grep -q hush log || die "the dry run shows a secret"
gives 2 'no meaning' --status --force a@b
gives 2 'no meaning' --rollback --check-with none a@b
gives 0 'unless that loses privacy masks' --dry-run --rollback a@b
gives 1 'below 1024' --dry-run --listen :80 a@b
{ head -c 18 /bin/true; printf '\x28\0'; } >arm32
gives 1 'linux_arm64' --dry-run --package some.deb --with-mediamtx arm32 a@b
echo 'output = "clips/{time}.mp4"' >relative.toml
gives 0 'cannot write' --dry-run --config relative.toml a@b
for text in $'[setup]\nmount = "wall"' $'[SETUP]\n\t"Mount" = "wall"' 'setup.mount = "wall"'; do
    echo "$text" >pasted.toml
    gives 1 '[setup] table sets mount' --dry-run --config pasted.toml --mount floor a@b
done

# A wrong package is refused, also on a laptop that has no dpkg.
make_package other.deb ffmpeg arm64
make_package armhf.deb warpline armhf
head -c -20 some.deb >cut.deb
mkdir no-dpkg
ln -s /usr/bin/* no-dpkg && rm no-dpkg/dpkg*
for only_path in "$PATH" "$PWD/no-dpkg"; do
    gives 1 'not a package of warpline, but of ffmpeg' --dry-run --package other.deb a@b
    gives 1 'is for armhf' --package armhf.deb a@b
    gives 1 'is damaged' --package cut.deb a@b
    gives 0 'install some.deb' --dry-run --package some.deb a@b
done
gives 1 'cannot build a package' --dry-run a@b
unset only_path
echo 'Depends: libc6 (>= 2.34)' >>deb/DEBIAN/control && sed -i s/armhf/arm64/ deb/DEBIAN/control
dpkg-deb -Zgzip -b deb other.deb >/dev/null
gives 0 'needs glibc 2.34' --dry-run --package other.deb a@b

# `refusing FILE VERSION` writes a stand-in for warpline, which refuses all settings in its own name.
refusing() {
    mkdir -p "${1%/*}"
    # shellcheck disable=SC2016
    printf '#!/bin/sh\n[ "$1" != --version ] || exec echo warpline %s\necho "error: says %s" >&2; exit 2\n' "$2" "$1" >"$1"
    chmod +x "$1"
}
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$scripts/../Cargo.toml" | sed -n 1p)
gives 0 'no warpline that runs here is installed or built' --dry-run --mount celing a@b
rm bin/warpline
refusing bin/warpline 0.0.1
gives 1 'says bin/warpline' --dry-run a@b
refusing target/debug/warpline "$version"
gives 1 'says target/debug/warpline' --package some.deb a@b
refusing packed/warpline 1
make_package packed.deb warpline arm64 packed/warpline
gives 1 'says packed/warpline' --package packed.deb a@b
gives 1 'says bin/warpline' --package packed.deb --check-with bin/warpline a@b
gives 1 'not a warpline that runs here' --check-with /bin/true a@b
called_nothing
rm -r target && ln -sf /bin/false bin/warpline

gives 1 'not tried  c@d' --package some.deb --port 2200 --ssh-option User=x a@b c@d
grep -q -- '-p 2200 -o User=x .* a@b$' called || die "ssh did not get its options"

holds() { printf '%s\n' "$@" | diff - etc/warpline.toml >log || die "wrong settings"; }

mkdir site
echo 'fitted' >site/fit.json
printf '\xef\xbb\xbf "mount"  =\x27wall\x27 # was floor\r\nlens = "fit.json,camera=cam1"\r\n[views.a]\r\nlisten = 1' >site/site.toml
stage --config site/site.toml --mount wall --input 'gst:a ! b name="x\y" & c'
made=('token_file = "token"' 'rtsp_listen = "0.0.0.0:8554"' 'listen = "0.0.0.0:8080"' 'input = "gst:a ! b name=\"x\\y\" & c"')
holds "${made[@]}" " \"mount\"  ='wall' # was floor" 'lens = "fit.json,camera=cam1"' '[views.a]' 'listen = 1'
cmp site/fit.json etc/fit.json
grep -qxE '[0-9a-f]{32}' etc/token || die "no token was made"
cp -r etc first
stage --config site/site.toml
diff -r first etc >log || die "the same settings file again changes something"
stage --mount ceiling --lens 'my lens.yaml,model=kb' --token-file secret
holds "${made[@]}" 'mount = "ceiling"' 'lens = "./my lens.yaml,model=kb"' '[views.a]' 'listen = 1'
cmp 'my lens.yaml' 'etc/my lens.yaml'
[[ $(<etc/token) == hush-token ]] || die "the given token is not used"
echo 'WARPLINE_MOUNT=floor' >etc/warpline.env
! stage --mount wall || die "a flag that a variable overrides is accepted"

rm -r etc
echo 'no_auth = true' >site/site.toml
stage --config site/site.toml
holds 'rtsp_listen = "0.0.0.0:8554"' 'listen = "0.0.0.0:8080"' 'input = "/dev/video0"' 'no_auth = true'

# Whatever warpline reads like a clean file is staged like one.
for line in 'no_auth = True' 'No-Auth = "yes"' $'\xc2\xa0no_auth\xc2\xa0=\xc2\xa01\xc2\xa0'; do
    rm -r etc
    printf '%s\n' "$line" "input = '''demo'''" $'listen =\xc2\xa09090' >site/typed.toml
    stage --config site/typed.toml
    holds 'rtsp_listen = "127.0.0.1:8554"' "$line" "input = '''demo'''" $'listen =\xc2\xa09090'
done
printf '%s\n' 'input = """' 'gst:a !' 'b"""' $'Mount\xc2\xa0= "wall"' 'no_auth = "on"' >site/typed.toml
stage --config site/typed.toml --input demo --mount floor --rtsp-listen off --token-file secret
holds 'token_file = "token"' 'rtsp_listen = "off"' 'listen = "0.0.0.0:8080"' 'input = "demo"' 'mount = "floor"'
echo 'WARPLINE_TOKEN_FILE=/etc/warpline/token' >etc/warpline.env
stage --token-file secret || die "a variable that names the same token is refused"
echo 'WARPLINE_TOKEN_FILE=/etc/site/token' >etc/warpline.env
! stage --token-file secret || die "a new token is accepted, though the old one would stay in use"
says 'would override --token-file'
rm -r etc && stage --config site/site.toml

# The device reads its settings once more after the folder of its scripts is gone.
mkdir job && cp "$scripts"/deploy/{settings,rtsp-listen}.sh "$scripts/../systemd/toml-values.sh" job
[[ $(bash -euc 'source job/settings.sh; rm -r job; setting etc listen') == 0.0.0.0:8080 ]] || die "the device cannot read its settings"

# `serves ADDRESS OPTIONS...` applies the options, and expects that rtsp_listen, or none if it is
# empty.
serves() {
    stage "${@:2}" || die "${*:2} is refused"
    [[ $(sed -n 's/^rtsp_listen = "\(.*\)"$/\1/p' etc/warpline.toml) == "$1" ]] || die "${*:2} gives: $(<etc/warpline.toml)"
}
refuses() { ! stage "${@:2}" || die "${*:2} is accepted"; says "$1"; }
# `anew [LINE...]` starts again from the packaged settings, or from the given lines.
anew() {
    rm -r etc && mkdir etc
    if (($#)); then printf '%s\n' "$@"; else cat "$scripts/../packaging/warpline.toml"; fi >etc/warpline.toml
}

anew && serves 0.0.0.0:8554
serves 0.0.0.0:8554 --config site/site.toml
serves 127.0.0.1:8554 --listen 9000
serves 10.0.0.2:9554 --rtsp-listen 10.0.0.2:9554
serves 10.0.0.2:9554 --listen :8080
serves off --rtsp-listen off
serves off --config site/site.toml --listen 10.0.0.2
for pair in '[::]:81 [::]' '::1 [::1]' '10.0.0.2 10.0.0.2' 'http://localhost:81/ 127.0.0.1'; do
    anew && serves "${pair#* }:8554" --listen "${pair% *}"
done
echo 'rtsp_listen = "off"' >site/off.toml
anew && serves off --config site/off.toml
echo 'WARPLINE_RTSP_LISTEN=:8554' >etc/warpline.env
refuses 'would override' --rtsp-listen off
refuses 'is for MediaMTX' --with-mediamtx mediamtx
anew && serves '' --listen :8554

# An upgrade adds no port.
anew 'input = "demo"' && serves ''
serves '' --config site/site.toml
serves :8554 --rtsp-listen :8554

# MediaMTX takes the port over, and then keeps it.
serves '' --with-mediamtx mediamtx
says 'own RTSP server is off'
mediamtx=bin refuses 'is for MediaMTX' --rtsp-listen :8554
mediamtx=bin serves :8555 --rtsp-listen :8555
serves :8555 --with-mediamtx mediamtx
anew && serves '' --with-mediamtx mediamtx

# So do a second camera, and the owner's own RTSP server.
anew && echo 'rtsp_listen = "0.0.0.0"' >etc/two.toml && serves ''
says two.toml
refuses two.toml --rtsp-listen :8554
echo 'WARPLINE_RTSP_LISTEN=:8555' >etc/two.env
serves :8554 --rtsp-listen :8554
echo 'output = "rtsp://localhost:8554/{view}"' >site/own.toml
anew && serves '' --config site/own.toml

# A package from before the RTSP server would refuse the key.
grep -v rtsp_listen "$scripts/../packaging/warpline.toml" >old.toml
anew && serves 0.0.0.0:8554
packaged_settings=old.toml serves ''
packaged_settings=old.toml serves '' --rtsp-listen off
packaged_settings=old.toml refuses 'has no RTSP server' --rtsp-listen :8554
anew '' && packaged_settings=old.toml serves ''

# `reports LINE...` prints the closing message for a device's report into the log.
reports() {
    bash -euc 'source "$0/lib/tools.sh"; source "$0/deploy/hosts.sh"; host=a@b; host_address() { echo fd00::2; }
        print_url "$1"' "$scripts" "$(printf '%s\n' "$@")" >log 2>&1
}
reports '0.0.0.0 8080 0123456789abcdef0' 'warpline [::] 8554 door/sub' 'mediamtx 10.0.0.2 8555 door viewer:sesame'
for text in 'http://[fd00::2]:8080/'{'?token=0123',onvif/device_service} 'rtsp://[fd00::2]:8554/door/sub' \
    rtsp://viewer:sesame@10.0.0.2:8555/door 'any user name' 'at most 16'; do says "$text"; done
reports '10.0.0.2 81 0123456789abcd%2B%2F' 'warpline 10.0.0.2 8554 door'
! grep -q 'at most 16' log || die "a token of 16 characters counts as too long"
reports '10.0.0.2 81 abc'
[[ $(<log) == 'http://10.0.0.2:81/?token=abc' ]] || die "a device without RTSP prints more than its page"
anew

# `rtsp COMMAND...` runs a function of deploy/mediamtx.sh.
rtsp() { bash -euc 'source "$0/lib/tools.sh"; source "$0/deploy/settings.sh"; source "$0/deploy/mediamtx.sh"; "$@"' "$scripts" "$@" 2>log; }
# `publishes BEFORE ADDED REMOVED` expects the settings BEFORE to become ADDED when the RTSP output
# is added, even twice, and REMOVED when it is dropped again.
publishes() {
    printf '%s\n' "$1" >etc/warpline.toml
    for _ in first second; do rtsp stage_rtsp etc; holds "$2"; done
    rtsp drop_rtsp_output etc/warpline.toml
    holds "$3"
}
url='"rtsp://127.0.0.1:8554/{view}"'
publishes "#output = [$url]" "output = [$url]"$'\n'"#output = [$url]" "#output = [$url]"
publishes 'output = "a\"#.jpg" # "b"' "output = [$url, "'"a\"#.jpg"] # "b"' 'output = ["a\"#.jpg"] # "b"'
publishes $'\xef\xbb\xbf"output"=\x27a.jpg\x27\r' "\"output\"=[$url, 'a.jpg']" "\"output\"=['a.jpg']"
publishes $'output = [# all\n  "a.jpg",\n]' "output = [$url, "$'# all\n  "a.jpg",\n]' $'output = [# all\n  "a.jpg",\n]'
key=$'Output\xc2\xa0=\xc2\xa0'
publishes "$key'a.jpg'" "${key}[$url, 'a.jpg']" "${key}['a.jpg']"
grep -qxE '[0-9a-f]{32}' etc/rtsp-password || die "no password was made"
echo 'WARPLINE_OUTPUT=a.jpg' >etc/warpline.env
! rtsp stage_rtsp etc || die "an output that a variable overrides is accepted"
