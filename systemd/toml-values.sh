#!/bin/sh
# Prints "OFFSET KEY VALUE", with tabs between them, for each value in the settings on standard input.
# KEY is the whole dotted key in lower case, and OFFSET counts the bytes before the value. Each item
# of a list is a value of the list's key.
#
# It serves where no warpline of the right version can run, as on a laptop or during a downgrade. It
# validates nothing, and uses only what mawk and the awk of macOS have.
LC_ALL=C exec awk '
function char(ahead) { return substr(text, at + ahead, 1) }

function utf8(hex,    code, i) {
    for (i = 1; i <= length(hex); i++) code = 16 * code + index("0123456789abcdef", tolower(substr(hex, i, 1))) - 1
    if (code < 128) return sprintf("%c", code < 32 ? 32 : code)
    if (code < 2048) return sprintf("%c%c", 192 + int(code / 64), 128 + code % 64)
    if (code < 65536) return sprintf("%c%c%c", 224 + int(code / 4096), 128 + int(code / 64) % 64, 128 + code % 64)
    return sprintf("%c%c%c%c", 240 + int(code / 262144), 128 + int(code / 4096) % 64, 128 + int(code / 64) % 64, 128 + code % 64)
}

# Reads the string that starts here, and stops on its last quote. An unclosed one ends with its line.
function read_string(    quote, ending, value, digits) {
    quote = char(0)
    ending = substr(text, at, 3) == quote quote quote ? quote quote quote : quote
    for (at += length(ending); at <= size && substr(text, at, length(ending)) != ending; at++) {
        if (char(0) == "\n" && ending == quote) { at--; return value }
        if (char(0) != "\\" || quote != "\"") { value = value char(0); continue }
        at++
        digits = char(0) == "u" ? 4 : char(0) == "U" ? 8 : 0
        value = value (digits ? utf8(substr(text, at + 1, digits)) : index("\"\\", char(0)) ? char(0) : " ")
        at += digits
    }
    for (; ending != quote && char(3) == quote; at++) value = value quote
    at += length(ending) - 1
    return value
}

function read_word(    value) {
    for (value = char(0); at < size && !index(",]}#\n", char(1)); at++) value = value char(1)
    return value
}

function report(offset, value) {
    gsub(/[\t\r\n]/, " ", value)
    gsub("^( |\302\240)+|( |\302\240)+$", "", value)
    print offset "\t" tolower(key[depth]) "\t" value
}

{ text = text $0 "\n" }

END {
    size = length(text)
    depth = 0
    in_key = 1
    for (at = 1; at <= size; at++) {
        c = char(0)
        offset = at - 1
        if (c == "#") {
            while (char(1) != "\n") at++
        } else if (c == "\n") {
            if (depth == 0) { in_key = 1; name = "" }
        } else if (c == " " || c == "\t" || c == "\r") {
            continue
        } else if (c char(1) == "\302\240") {
            at++
        } else if (c == "\"" || c == "\047") {
            if (in_key) name = name read_string(); else report(offset, read_string())
        } else if (depth > 0 && (c == "]" || c == "}")) {
            depth--
            in_key = 0
        } else if (!in_key && (c == "[" || c == "{")) {
            depth++
            key[depth] = key[depth - 1]
            table[depth] = key[depth] "."
            in_key = is_table[depth] = (c == "{")
        } else if (c == ",") {
            in_key = is_table[depth]
        } else if (!in_key) {
            report(offset, read_word())
        } else if (c == "=") {
            key[depth] = table[depth] name
            name = ""
            in_key = 0
        } else if (c == "]") {
            table[0] = name "."
        } else if (c != "[" && c < "\200") {
            name = name c
        }
    }
}'
