# shellcheck shell=bash disable=SC2154
# Turns the options into the contents of /etc/warpline. Both the laptop and the device source this
# file.
# shellcheck source=scripts/deploy/rtsp-listen.sh
source "$(dirname "${BASH_SOURCE[0]}")/rtsp-listen.sh"

# `plain_text FILE` prints the file without the byte order mark and carriage returns that some
# editors add.
plain_text() { LC_ALL=C sed $'1s/^\xef\xbb\xbf//; s/\r$//' "$1"; }

# `edited_text FILE` prints a text file as warpline reads it: in UTF-8, with plain line ends, and
# without a pasted Markdown fence. The file may be a pipe.
edited_text() (
    copy=$(mktemp) && trap 'rm -f "$copy"' EXIT && cat "$1" >"$copy" || exit
    case $(od -An -N2 -tx1 "$copy" | tr -d ' \n') in
        fffe | feff) iconv -f UTF-16 -t UTF-8 "$copy" ;;
        *) cat "$copy" ;;
    esac | plain_text /dev/stdin | LC_ALL=C tr '\r' '\n' | LC_ALL=C sed 's/^ *```.*//'
)

# `toml_value FILE KEY` prints the value of a top-level string, number or boolean. As in warpline, a
# key may be written in any letter case, and with hyphens.
toml_value() (
    shopt -s nocasematch
    local line gap='[[:space:]]*' mark=$'\xef\xbb\xbf'
    local key="^${gap}[\"']?${2//_/[-_]}[\"']?$gap=$gap" table="^$gap\\["
    local basic=$key'"(([^"\]|\\.)*)"' literal="$key'([^']*)'" bare="$key([^#[:space:]]*)"
    [[ -f $1 ]] || return 0
    while IFS= read -r line || [[ -n $line ]]; do
        line=${line#"$mark"}
        if [[ $line =~ $table ]]; then
            break
        elif [[ $line =~ $basic ]]; then
            # `read` without -r removes the backslash escapes.
            # shellcheck disable=SC2162
            IFS= read line <<<"${BASH_REMATCH[1]}"
            printf '%s\n' "$line"
        elif [[ $line =~ $literal || $line =~ $bare ]]; then
            printf '%s\n' "${BASH_REMATCH[1]}"
        fi
    done <"$1"
)

# `set_key FILE KEY VALUE` sets a top-level string, or removes the key if VALUE is empty. All other
# lines stay as they are.
set_key() {
    local line='' text
    [[ $(toml_value "$1" "$2") != "$3" ]] || return 0
    [[ -z $3 ]] || line="$2 = \"$(printf '%s\n' "$3" | sed 's/[\\"]/\\&/g')\""
    text=$(plain_text "$1" | LINE=$line LC_ALL=C awk -v key="${2//_/[-_]}" -v q="'" '
        /^[ \t]*\[/ { tables = 1 }
        !tables && tolower($0) ~ "^[ \t]*[\"" q "]?" key "[\"" q "]?[ \t]*=" {
            found = 1
            if (ENVIRON["LINE"] == "") next
            $0 = ENVIRON["LINE"]
        }
        { lines[++count] = $0 }
        END {
            if (!found) print ENVIRON["LINE"]
            for (i = 1; i <= count; i++) print lines[i]
        }')
    printf '%s\n' "$text" >"$1"
}

# `env_value DIR KEY [INSTANCE]` prints the value that DIR/warpline.env, or an instance's file, gives
# to WARPLINE_KEY.
env_value() {
    local file=$1/${3:-warpline}.env gap='[[:space:]]*'
    [[ -s $file ]] || return 0
    # Deleting the zero bytes and the byte order mark turns ASCII text in UTF-16 into plain ASCII.
    LC_ALL=C tr -d '\000\376\377' <"$file" | plain_text /dev/stdin |
        { LC_ALL=C grep -ai "^$gap\(export[[:space:]]\)\{0,1\}${gap}WARPLINE_$2$gap=" || true; } |
        LC_ALL=C sed -e "s/^[^=]*=$gap//" -e "s/$gap\$//" -e "s/^[\"']\(.*\)[\"']\$/\1/" | tail -n 1
}

# `setting DIR KEY [INSTANCE]` prints the value that the service will see. warpline.env overrides
# warpline.toml.
setting() {
    local value
    value=$(env_value "$@")
    if [[ -n $value ]]; then printf '%s\n' "$value"; else toml_value "$1/${3:-warpline}.toml" "$2"; fi
}

# Prints the input to use when none is given. device/service.sh and flash.sh override this default.
pick_input() { echo /dev/video0; }

# `refuse_override DIR KEY` fails if something in DIR would silently win over the option for KEY.
refuse_override() {
    local in_setup='^[[:space:]]*\[ *[Ss]etup *\]/,/^[[:space:]]*\['
    [[ -z $(env_value "$1" "$2") ]] || die "warpline.env sets $2, which would override --$2; remove it there"
    [[ $2 != layout ]] || ! grep -aqi '^ *\[ *setup\.views' "$1/warpline.toml" || die "the [setup] table has views, which would override --layout; remove them there"
    [[ -z $(LC_ALL=C sed -n "/$in_setup/{/^ *$2 *=/p;}" "$1/warpline.toml") ]] ||
        die "the [setup] table sets $2, which would override the option; remove it there"
}

# `stage_token DIR` installs the --token-file. Without one, it keeps the existing authentication
# settings, or else generates a token.
stage_token() {
    local file=$1/warpline.toml
    if [[ -n $token_file ]]; then
        plain_text "$token_file" >"$1/token"
        set_key "$file" token ''
        [[ $(toml_value "$file" no_auth) != true ]] || set_key "$file" no_auth ''
    elif [[ -n $(setting "$1" token)$(setting "$1" token_file) || $(setting "$1" no_auth) == true ]]; then
        [[ $(setting "$1" token_file) == token ]] || return 0
    fi
    [[ -s $1/token ]] || { od -An -N16 -tx1 /dev/urandom | tr -d ' \n' && echo; } >"$1/token"
    set_key "$file" token_file token
}

# `stage_settings DIR` puts the options and $site_files on top of the settings in DIR, which may be
# empty. Every file gets mode 0640, and the caller must make root:warpline their owner.
stage_settings() {
    local file=$1/warpline.toml key value former_input former_listen kept_rtsp
    mkdir -p "$1"
    [[ -f $file ]] || : >"$file"
    former_input=$(toml_value "$file" input) former_listen=$(setting "$1" listen)
    kept_rtsp=$(toml_value "$file" rtsp_listen)
    # Settings that name neither a camera nor an address have never been in use. Only they gain a
    # port.
    [[ -n $former_listen$(setting "$1" input) || (-n $kept_rtsp && $kept_rtsp != "127.0.0.1:$rtsp_port") ]] || kept_rtsp=new
    cp -Rf "$site_files/." "$1"
    [[ -z $config ]] || cat "$config" >"$file"
    if [[ -n $calibration ]]; then
        # A lens setting that already names this file is kept, because it may also choose a camera
        # or a model in it.
        value=$(toml_value "$file" lens)
        value=${value%%,*}
        if [[ ${value#./} != "${calibration##*/}" ]]; then
            refuse_override "$1" lens
            set_key "$file" lens "./${calibration##*/}"
        fi
    fi
    for key in input lens mount layout listen; do
        [[ -n ${!key} ]] || continue
        refuse_override "$1" "$key"
        set_key "$file" "$key" "${!key}"
    done
    if [[ -z $(setting "$1" input) ]]; then
        value=$former_input
        [[ -n $value ]] || value=$(pick_input) || exit
        set_key "$file" input "$value"
    fi
    [[ -n $(setting "$1" listen) ]] || set_key "$file" listen 0.0.0.0:8080
    stage_rtsp_listen "$1" "$kept_rtsp" "$former_listen"
    stage_token "$1"
    find "$1" -type f -exec chmod 640 {} +
}
