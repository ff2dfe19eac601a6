# shellcheck shell=bash
# Checks what a Windows program or library needs at run time. Needs tools.sh.

# Every Windows 10 has these. MinGW's own libraries and Microsoft's redistributable runtime are not among them.
windows_libraries=(advapi32 api-ms-win-core-synch-l1-2-0 api-ms-win-crt-math-l1-1-0 bcrypt bcryptprimitives iphlpapi
    kernel32 msvcrt ntdll userenv winmm ws2_32)

# `check_imports FILE [LIBRARY...]` fails if the file imports a library that is neither Windows' own nor named.
check_imports() {
    local imports library status=0
    imports=$(x86_64-w64-mingw32-objdump -p "$1" | sed -n 's/^\s*DLL Name: //p')
    [[ $imports ]] || { say "$1 is not a Windows program"; return 1; }
    for library in ${imports,,}; do
        [[ " ${windows_libraries[*]/%/.dll} ${*:2} " == *" $library "* ]] || { say "$1 needs $library"; status=1; }
    done
    return "$status"
}
