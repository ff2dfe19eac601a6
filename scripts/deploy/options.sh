# shellcheck shell=bash disable=SC2034
# Parses the options of flash-and-run.sh into variables for its other parts. A variable is empty if
# its option was not given and has no default.

action=install hosts=() dry_run='' check_with='' force=''
package='' config='' calibration='' input='' lens='' mount='' layout='' listen='' rtsp_listen='' token_file=''
no_wait='' timeout=90 snapshots=. ssh_options=() password_file='' with_mediamtx=''
l4t_dir='' rootfs_dir='' user='' hostname='' ssh_key='' board='' yes=''

usage_error() { say "$*; see --help"; exit 2; }

# Filters text for a dry run's plan, and hides any password in a camera's URL or in a GStreamer pipeline.
hide_secrets() { sed -E 's,(://).*@,\1***@,; s/(gst:|\?).*/\1***/'; }

set_action() {
    [[ $action == install || $action == "$1" ]] || usage_error "--$action and --$1 exclude each other"
    action=$1
}

# Nothing else checks the address before a flashed board boots with it.
is_rtsp_address() {
    local parts byte='(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])'
    local valid="^(($byte\\.){3}$byte|\\[[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*\\]) [1-9][0-9]{0,4}\$"
    parts=$(split_address "$1" 8554)
    [[ $1 == [Oo][Ff][Ff] || ($parts =~ $valid && ${parts#* } -le 65535) ]]
}

# `set_option OPTION VALUE` validates the value and stores it.
set_option() {
    [[ -n $2 && $2 != --* ]] || usage_error "$1 needs a value"
    [[ $2 != *[[:cntrl:]]* ]] || usage_error "the value of $1 has a line break or another control character"
    case $1 in
        --package | --config | --calibration | --token-file | --password-file | --ssh-key | --ssh-config | --with-mediamtx)
            [[ -r $2 && ! -d $2 ]] || usage_error "$1: $2 is not a readable file" ;;
        --flash | --rootfs | --snapshots) [[ -d $2 ]] || usage_error "$1: $2 is not a folder" ;;
        --port | --timeout) [[ $2 =~ ^[1-9][0-9]{0,4}$ && $2 -le 65535 ]] || usage_error "$1 takes a number from 1 to 65535" ;;
        --rtsp-listen) is_rtsp_address "$2" || usage_error "$1 takes an IP address and a port, such as 0.0.0.0:8554, or off" ;;
    esac
    local name=${1#--}
    case $1 in
        --flash) set_action flash; l4t_dir=$2 ;;
        --rootfs) set_action rootfs; rootfs_dir=$2 ;;
        --port) ssh_options+=(-p "$2") ;;
        --ssh-option) ssh_options+=(-o "$2") ;;
        --ssh-config) ssh_options+=(-F "$2") ;;
        *) printf -v "${name//-/_}" %s "$2" ;;
    esac
}

parse_options() {
    local given=' ' option
    while (($#)); do
        option=${1%%=*}
        given+="$option "
        case $option in
            --package | --config | --calibration | --input | --lens | --mount | --layout | --listen | --rtsp-listen | \
                --token-file | --timeout | --snapshots | --port | --ssh-option | --ssh-config | --password-file | --with-mediamtx | \
                --check-with | --flash | --rootfs | --user | --hostname | --ssh-key | --board)
                if [[ $1 == *=* ]]; then set_option "$option" "${1#*=}"; else set_option "$1" "${2:-}"; shift; fi
                ;;
            *)
                case $1 in
                    -h | --help) sed -n '2,/^$/s/^# \{0,1\}//p' "$0"; exit ;;
                    --status | --rollback | --uninstall) set_action "${1#--}" ;;
                    --dry-run) dry_run=1 ;;
                    --no-wait) no_wait=1 ;;
                    --yes) yes=1 ;;
                    --force) force=1 ;;
                    -*) usage_error "there is no option $option${1:${#option}:1}" ;;
                    '' | *[!A-Za-z0-9@._:%-]* | *@ | @* | *@-*) usage_error "\`$1\` is not USER@HOST" ;;
                    *) [[ $1 != *:* || $1 == *:*:* ]] || usage_error "$1: give the port with --port"; hosts+=("$1") ;;
                esac
                ;;
        esac
        shift
    done
    check_options "$given"
}

# `check_options GIVEN` rejects options that conflict, and options that the action would ignore,
# because the user expects them to have an effect.
check_options() {
    local option unused settings='package config calibration input lens mount layout listen rtsp-listen token-file check-with'
    local flashing='user hostname ssh-key board yes'
    case $action in
        flash | rootfs)
            ((${#hosts[@]} == 0)) || usage_error "--$action takes no host"
            [[ -z $with_mediamtx ]] || usage_error "--with-mediamtx works over ssh only, so run it once the board has booted"
            unused='no-wait timeout snapshots port ssh-option ssh-config force'
            ;;
        *)
            ((${#hosts[@]})) || usage_error "name a device as USER@HOST; over its USB cable, a Jetson is 192.168.55.1"
            unused=$flashing
            [[ $action == install ]] || unused+=" $settings with-mediamtx"
            [[ $action == install || $action == rollback ]] || unused+=" force"
            ;;
    esac
    for option in $unused; do
        [[ $1 != *" --$option "* ]] || usage_error "--$option has no meaning for this $action"
    done
    [[ -z $with_mediamtx || $(rtsp_port_of "$rtsp_listen") != 8554 ]] ||
        usage_error "--with-mediamtx takes port 8554, so give --rtsp-listen another port"
    # If --lens names a local file, that file is sent to the device as the calibration.
    if [[ -f ${lens%%,*} && ${lens%%,*} == *[./]* ]]; then
        [[ -z $calibration || $calibration -ef ${lens%%,*} ]] || usage_error "--lens and --calibration name different files"
        calibration=${lens%%,*}
        lens=./${calibration##*/}${lens:${#calibration}}
    fi
    [[ -z $calibration || -z $lens || ${lens%%,*} == "./${calibration##*/}" ]] ||
        usage_error "--lens and --calibration each give the lens, so leave one out"
    case ${calibration##*/} in
        *,* | token | rtsp-password | warpline.toml | warpline.env | recovery.conf) usage_error "a calibration cannot be named ${calibration##*/}, so rename it" ;;
    esac
}
