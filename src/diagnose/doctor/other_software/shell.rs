//! Writes the parts of the commands that the report suggests, for a POSIX shell or, on Windows, for PowerShell.

use std::ffi::OsStr;

use crate::os::IS_WINDOWS;

/// Returns `word` as one shell argument, in single quotes unless all of its characters are safe.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let (safe, quotation_mark) = if IS_WINDOWS { (r"\/._-+:", "''") } else { ("/._-+:", r"'\''") };
    let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || safe.contains(c));
    if plain { word.into() } else { format!("'{}'", word.replace('\'', quotation_mark)) }
}

/// Returns the start of a command that runs a program.
pub fn program(path: impl AsRef<OsStr>) -> String {
    format!("{}{}", if IS_WINDOWS { "& " } else { "" }, quote(path))
}

/// Returns the command that sets variables. On Windows it holds for the terminals that are opened after it.
pub fn export(variables: [(&str, &OsStr); 2]) -> String {
    match IS_WINDOWS {
        true => {
            variables.map(|(name, value)| format!("setx {name} {}", quote(value))).join("; ")
                + "  # then open a new terminal"
        }
        false => format!("export {}", variables.map(|(name, value)| format!("{name}={}", quote(value))).join(" ")),
    }
}

/// Returns the command that removes variables from the present shell.
pub fn unset(names: &[impl AsRef<str>]) -> String {
    let names = names.iter().map(AsRef::as_ref);
    match IS_WINDOWS {
        true => format!("Remove-Item {}", Vec::from_iter(names.map(|name| format!("Env:{name}"))).join(", ")),
        false => format!("unset {}", Vec::from_iter(names).join(" ")),
    }
}
