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

# The scanner lies beside this file on the device. It is kept in memory, because the device still
# reads its settings after a confirmed change has deleted this folder.
toml_scanner=$(cd "$(dirname "${BASH_SOURCE[0]}")" && { cat toml-values.sh 2>/dev/null || cat ../../systemd/toml-values.sh; })

# `toml_values FILE` prints "OFFSET KEY VALUE", with tabs, for each value in the file.
toml_values() { sh -c "$toml_scanner" <"$1"; }

# `toml_value FILE KEY` prints the value of a string, number or boolean. As in warpline, the file may
# have the key in any letter case, and with hyphens.
toml_value() {
    [[ ! -f $1 ]] || toml_values "$1" | LC_ALL=C awk -F '\t' -v key="$2" '{ gsub(/-/, "_", $2) } $2 == key { print $3 }'
}

# Succeeds for the words that turn one of warpline's switches on.
is_on() { [[ $1 =~ ^([Tt][Rr][Uu][Ee]|[Yy][Ee][Ss]|[Oo][Nn]|1)$ ]]; }

# `set_key FILE KEY VALUE` sets a top-level string, or removes the key if VALUE is empty. All other
# lines stay as they are.
set_key() {
    local line='' text
    [[ $(toml_value "$1" "$2") != "$3" ]] || return 0
    [[ -z $3 ]] || line="$2 = \"$(printf '%s\n' "$3" | sed 's/[\\"]/\\&/g')\""
    text=$(plain_text "$1" | LINE=$line LC_ALL=C awk -v key="${2//_/[-_]}" -v q="'" '
        # A replaced string may go on for several lines, up to its closing quotes.
        closing { if (index($0, closing)) closing = ""; next }
        { plain = tolower($0); gsub("\302\240", " ", plain) }
        plain ~ /^[ \t]*\[/ { tables = 1 }
        !tables && plain ~ "^[ \t]*[\"" q "]?" key "[\"" q "]?[ \t]*=" {
            found = 1
            sub(/^[^=]*=[ \t]*/, "", plain)
            quotes = substr(plain, 1, 3)
            if ((quotes == "\"\"\"" || quotes == q q q) && !index(substr(plain, 4), quotes)) closing = quotes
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
    [[ -z $(env_value "$1" "$2") ]] || die "warpline.env sets $2, which would override --$2; remove it there"
    [[ $2 != layout ]] || ! grep -aqi '^ *\[ *setup\.views' "$1/warpline.toml" || die "the [setup] table has views, which would override --layout; remove them there"
    [[ -z $(toml_value "$1/warpline.toml" "setup.$2") ]] || die "the [setup] table sets $2, which would override the option; remove it there"
}

# `stage_token DIR` installs the --token-file. Without one, it keeps the existing authentication
# settings, or else generates a token.
stage_token() {
    local file=$1/warpline.toml variable
    if [[ -n $token_file ]]; then
        variable=$(env_value "$1" token_file)
        [[ -z $variable || $variable == /etc/warpline/token ]] ||
            die "warpline.env sets token_file, which would override --token-file; remove it there"
        plain_text "$token_file" >"$1/token"
        set_key "$file" token ''
        ! is_on "$(toml_value "$file" no_auth)" || set_key "$file" no_auth ''
    elif [[ -n $(setting "$1" token)$(setting "$1" token_file) ]] || is_on "$(setting "$1" no_auth)"; then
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
