#!/usr/bin/env python3
"""Writes NOTICES.txt: all that is built into the binary, with its copyright lines and each licence's text once.

It also writes python/NOTICES.txt for the Python package, which ends with the text of LICENSE.
"""

import argparse
import json
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPO = Path(__file__).resolve().parent.parent
TEXTS = REPO / "packaging/licenses"
APACHE = "Apache-2.0"
# libm's file quotes the whole of Apache-2.0 for its contributors. That does not bind us, and lintian refuses the copy.
CONTRIBUTORS_TERMS = re.compile(r"As a contributor, you agree.*?limitations under\s+the License\.\s+-+\n", re.DOTALL)
LICENCE_FILE = re.compile(r"licen[cs]e|copyright|copying", re.IGNORECASE)
COPYRIGHT = re.compile(r"\s*Copyright (\([cC]\)|©|\d)(?!.*[\[{<]y(yyy|ear))")
TITLE = re.compile(r"\W*(The )?(MIT|ISC|zlib) Licen[sc]e\b.{0,8}$", re.IGNORECASE)
# The opening words of each licence's terms. They identify the file in a crate that holds the terms.
OPENINGS = {
    "MIT": "Permission is hereby granted, free of charge",
    "BSD-3-Clause": "Redistribution and use in source and binary forms",
    "ISC": "Permission to use, copy, modify, and/or distribute",
    "Zlib": "This software is provided 'as-is'",
}


@dataclass
class Work:
    """A crate or other component that is built into the binary."""

    name: str
    licence: str
    copyrights: list[str]
    # This is empty for Apache-2.0, whose text is in LICENSE.
    terms: str = ""


def unlisted_works() -> list[Work]:
    """Returns the components that no Cargo manifest lists. The entries for Rust follow
    COPYRIGHT-library.html in the toolchain.
    """
    rust = ["Copyright The Rust Project Developers", "Copyright 2014 Alex Crichton"]
    rust += ["Copyright 2019 The Crossbeam Project Developers"]
    parts = "addr2line, adler2, cfg-if, gimli, hashbrown, libc, miniz_oxide, object and rustc-demangle"
    noto = ["Copyright 2015 Google LLC. All Rights Reserved."]
    noto += ["Copyright 2022 The Noto Project Authors (https://github.com/notofonts/latin-greek-cyrillic)"]
    works = [
        Work(f"Rust's standard library, with {parts}", APACHE, rust),
        Work("compiler-builtins, in Rust's standard library", "MIT", rust[:1]),
        Work("The Unicode tables in Rust's standard library", "Unicode-3.0", []),
        Work("The font Noto Sans Mono, in outlines and as drawn by noto-sans-mono-bitmap", "OFL-1.1", noto),
        Work("The MinGW-w64 runtime, on Windows", "ZPL-2.1", ["Copyright 2009-2016 the mingw-w64 project"]),
    ]
    for work in works[1:]:
        work.terms = (TEXTS / f"{work.licence}.txt").read_text(encoding="utf-8")
    return works


def deny_setting(key: str) -> list[str]:
    found = re.search(rf"^{key} = (\[.*\])$", (REPO / "deny.toml").read_text(), re.MULTILINE)
    return [str(value) for value in json.loads(found[1])] if found else sys.exit(f"deny.toml lacks `{key}`")


def cargo(*arguments: str) -> str:
    return subprocess.run(
        ["cargo", *arguments, "--locked"], cwd=REPO, check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def linked_crates(package: str) -> list[dict[str, Any]]:
    """Returns the crates whose code is in the binary, which excludes those of macros, build scripts
    and tests.
    """
    targets = deny_setting("targets")
    options = [f"--package={package}", "--edges=normal,no-proc-macro", "--prefix=none"]
    tree = cargo("tree", *options, *(f"--target={name}" for name in targets))
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version=1", *(f"--filter-platform={name}" for name in targets)))
    return [
        crate for crate in metadata["packages"] if crate["source"] and (crate["name"], "v" + crate["version"]) in linked
    ]


def read_crate(crate: dict[str, Any], allowed: list[str]) -> list[Work]:
    """Lists a crate once for each licence that binds us: `(A OR B) AND C` gives one of A and B, and C."""
    parts = (crate["license"] or "no licence").split(" AND ")
    return [read_licence(crate, re.sub(r"^\(([^()]*)\)$", r"\1", part), allowed) for part in parts]


def read_licence(crate: dict[str, Any], offer: str, allowed: list[str]) -> Work:
    """Picks the first allowed licence in an offer, and reads the crate's copyright lines and that licence's terms."""
    name = crate["name"]
    choices = [] if re.search(r"[()]", offer) else re.split(r" OR |/", offer)
    licence = next((choice for choice in allowed if choice in choices), None)
    if licence is None:
        sys.exit(f"{name} is under `{offer}`, and no one licence in deny.toml meets that")
    folder = Path(crate["manifest_path"]).parent
    if any(folder.glob("NOTICE*")):
        sys.exit(f"{name} has a NOTICE file, which must be passed on: teach this script to")
    files = [path for path in folder.iterdir() if LICENCE_FILE.search(path.name)]
    files = sorted(file for path in files for file in (path.iterdir() if path.is_dir() else [path]))
    texts = [file.read_text(encoding="utf-8") for file in files if "THIRD-PARTY" not in file.name]
    lines = [" ".join(line.split()) for text in texts for line in text.splitlines() if COPYRIGHT.match(line)]
    authors = ", ".join(re.sub(r"\s*<.*", "", author) for author in crate["authors"])
    work = Work(name, licence, list(dict.fromkeys(lines)) or ([f"By {authors}"] if authors else []))
    if licence != APACHE:
        text = next((text for text in texts if OPENINGS.get(licence, "\0") in " ".join(text.split())), None)
        if not texts and licence == "MIT":
            # The crate names the licence but ships no text of it.
            text = (TEXTS / "MIT.txt").read_text(encoding="utf-8")
        if text is None:
            sys.exit(f"{name} has no file with the terms of {licence} as this script knows them")
        text = CONTRIBUTORS_TERMS.sub("", text)
        work.terms = "\n".join(
            line for line in text.splitlines() if not COPYRIGHT.match(line) and not TITLE.match(line)
        )
    return work


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        " ".join(text.split()),
        78,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def section(works: list[Work]) -> str:
    """Formats the works that share one licence text. Works with the same copyright lines are listed
    together.
    """
    names: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for work in works:
        names[tuple(work.copyrights)][work.name] = None
    lines = ["=" * 78, works[0].licence, "=" * 78, ""]
    for copyrights, holders in names.items():
        lines += [wrapped(", ".join(holders)), *(wrapped(line, "    ") for line in copyrights)]
    paragraphs = [wrapped(part) for part in re.split(r"\n\s*\n", works[0].terms) if part.strip()]
    return "\n\n".join(["\n".join(lines), *paragraphs]) + "\n"


def notices(package: str) -> str:
    allowed = deny_setting("allow")
    crates = sorted(linked_crates(package), key=lambda crate: (crate["name"], crate["version"]))
    by_terms: dict[str, list[Work]] = defaultdict(list)
    for work in unlisted_works() + [work for crate in crates for work in read_crate(crate, allowed)]:
        by_terms[" ".join(work.terms.split())].append(work)
    # Apache-2.0 comes last, so that its text or a pointer to it can follow.
    groups = sorted(by_terms.values(), key=lambda works: (works[0].licence == APACHE, works[0].licence))
    return "\n".join([(TEXTS / "preamble.txt").read_text(), *map(section, groups)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if a file is out of date")
    check, licence = parser.parse_args().check, (REPO / "LICENSE").read_text(encoding="utf-8")
    for name, text in {
        "NOTICES.txt": notices("warpline"),
        "python/NOTICES.txt": notices("warpline-python") + licence,
    }.items():
        if not check:
            (REPO / name).write_text(text, encoding="utf-8")
        elif (REPO / name).read_text(encoding="utf-8") != text:
            sys.exit(f"{name} is out of date: run scripts/write-notices.py")


if __name__ == "__main__":
    main()
