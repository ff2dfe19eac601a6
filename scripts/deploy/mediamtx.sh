# shellcheck shell=bash disable=SC2154
# Prepares MediaMTX's program and settings, and the warpline output that publishes to it. Both the
# laptop and the device source this file.

rtsp_output='rtsp://127.0.0.1:8554/{view}' rtsp_user=viewer

# `program_arch FILE` prints the architecture of an ELF file, by Debian's name where warpline
# supports it. It prints nothing for any other file.
program_arch() {
    case $(od -An -v -tx1 -N20 "$1" | tr -d ' \n') in
        7f454c46*b700) echo arm64 ;;
        7f454c46*3e00) echo amd64 ;;
        7f454c46*2800) echo '32-bit ARM' ;;
        7f454c46*) echo 'another processor' ;;
    esac
}

# `unpack_mediamtx FILE` writes the program to FILE. $with_mediamtx may be the program itself or a
# release archive, which a browser may already have decompressed.
unpack_mediamtx() {
    local member
    if [[ -n $(program_arch "$with_mediamtx") ]]; then
        cat "$with_mediamtx" >"$1"
    elif ! member=$(tar -tf "$with_mediamtx" 2>/dev/null | grep -E '(^|/)mediamtx$' | sed -n 1p) ||
        ! tar -xOf "$with_mediamtx" -- "$member" >"$1" || [[ -z $(program_arch "$1") ]]; then
        die "$with_mediamtx is neither MediaMTX for Linux nor a whole release of it; a Jetson needs the linux_arm64 .tar.gz"
    fi
}

# `mediamtx_config PASSWORD` prints MediaMTX's settings. They hold only a hash of the password, so
# MediaMTX's user needs no access to any secret.
mediamtx_config() {
    local hash
    hash=$(printf %s "$1" | sha256sum | sed 's/ .*//; s/../\\x&/g')
    cat <<YAML
# Written by flash-and-run.sh, which replaces it. The password is in /etc/warpline/rtsp-password.
logLevel: warn
rtspAddress: :8554
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
authInternalUsers:
  - user: any
    ips: ["127.0.0.1", "::1"]
    permissions: [{action: publish}]
  - user: $rtsp_user
    pass: "sha256:$(printf %b "$hash" | base64)"
    permissions: [{action: read}]
paths:
  all_others:
YAML
}

has_rtsp_output() { [[ $(sed '/^[[:space:]]*#/d' "$1") == *[\"\']"$rtsp_output"[\"\']* ]]; }

# `stage_rtsp DIR` adds an RTSP password and the RTSP output to the settings in DIR. The output goes
# first in the list, so that the list's other lines and comments stay as they are.
stage_rtsp() {
    local file=$1/warpline.toml text
    [[ -z $(env_value "$1" output) ]] || die "warpline.env sets output, which would hide MediaMTX's; move it to warpline.toml"
    [[ -s $1/rtsp-password ]] || { od -An -N16 -tx1 /dev/urandom | tr -d ' \n' && echo; } >"$1/rtsp-password"
    ! has_rtsp_output "$file" || return 0
    text=$(plain_text "$file" | LC_ALL=C awk -v item="\"$rtsp_output\"" -v q="'" '
        # A no-break space has two bytes, so two spaces in its place keep the columns.
        { plain = tolower($0); gsub("\302\240", "  ", plain) }
        plain ~ /^[ \t]*\[/ { tables = 1 }
        !tables && match(plain, "^[ \t]*[\"" q "]?output[\"" q "]?[ \t]*=[ \t]*") {
            found = 1
            key = substr($0, 1, RLENGTH) "[" item ", "
            value = substr($0, RLENGTH + 1)
            if (value ~ /^\[/) $0 = key substr(value, 2)
            else if (match(value, /^"([^"\\]|\\.)*"/) || match(value, "^" q "[^" q "]*" q))
                $0 = key substr(value, 1, RLENGTH) "]" substr(value, RLENGTH + 1)
        }
        { lines[++count] = $0 }
        END {
            if (!found) print "output = [" item "]"
            for (i = 1; i <= count; i++) print lines[i]
        }')
    printf '%s\n' "$text" >"$file"
}

# `drop_rtsp_output FILE` removes the output that stage_rtsp added.
drop_rtsp_output() {
    local text item="[\"']rtsp://127\\.0\\.0\\.1:8554/[{]view[}][\"']"
    has_rtsp_output "$1" || return 0
    text=$(sed -E "\\%^ *output *= *(\\[$item\\]|$item)%d; /^ *#/!s%$item *,? *%%" "$1")
    printf '%s\n' "$text" >"$1"
}
