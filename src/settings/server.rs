//! The settings of the servers: where they listen, and who may use them.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use subtle::ConstantTimeEq;

use super::layer::SourcedValue;
use super::merge::Merged;
use crate::base::address::{HTTP_PORT, RTSP_PORT, listen_address};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_TOKEN_BYTES;
use crate::base::spec::{SWITCH, choose};

/// An access token. It can be compared, but not printed.
#[derive(Clone)]
pub struct Token {
    text: String,
    /// The file that the token was read from, which the report names instead of the token.
    pub(super) file: Option<PathBuf>,
}

impl Token {
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if (1..=MAX_TOKEN_BYTES).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(Self { text: text.to_owned(), file: None });
        }
        Err(Error::invalid(format!(
            "a token is one word of 1 to {MAX_TOKEN_BYTES} ASCII letters, digits and signs; `openssl rand -hex 16` \
             makes one"
        )))
    }

    /// Compares in constant time, so that timing reveals neither the token's length nor where the two differ.
    pub fn is(&self, offered: &[u8]) -> bool {
        let padded = |bytes: &[u8]| -> [u8; MAX_TOKEN_BYTES] { std::array::from_fn(|at| *bytes.get(at).unwrap_or(&0)) };
        (padded(self.text.as_bytes()).ct_eq(&padded(offered)) & self.text.len().ct_eq(&offered.len())).into()
    }

    /// Returns whether the token passes a test, such as that of a digest which a client has made from its password.
    pub fn satisfies(&self, test: impl FnOnce(&str) -> bool) -> bool {
        test(&self.text)
    }

    fn from_file(path: &Path) -> Result<Self> {
        let bytes = super::file::read_bytes(path, "token", 16 * MAX_TOKEN_BYTES as u64)?;
        let token = super::file::decode(&bytes).and_then(|text| Self::new(&text));
        Ok(Self { file: Some(path.to_owned()), ..token.map_err(|error| error.about(path.display()))? })
    }

    /// Reads the token from the setting `key`, or from the file that the setting `{key}_file` names.
    fn read(merged: &Merged, key: &str) -> Result<Option<Self>> {
        match (merged.one(key), merged.one(&format!("{key}_file"))) {
            (None, None) => Ok(None),
            (Some(text), None) => text.read(Self::new).map(Some),
            (None, Some(file)) => {
                file.read(|path| Self::from_file(&file.folder.clone().unwrap_or_default().join(path.trim()))).map(Some)
            }
            (Some(text), Some(file)) => {
                Err(Error::invalid(format!("`{}` and `{}` both give the {key}; keep one", text.label, file.label)))
            }
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(hidden)")
    }
}

/// The rules for who may watch and steer.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// The token that allows watching and steering.
    pub token: Option<Token>,
    /// The token that allows only watching.
    pub watch_token: Option<Token>,
    /// If this is true, the server may listen on any address without a token.
    pub no_auth: bool,
    /// Further host names by which browsers may reach the server, in lower case.
    pub hosts: Vec<String>,
}

impl Access {
    pub(super) fn read(merged: &Merged) -> Result<Self> {
        let (token, watch_token) = (Token::read(merged, "token")?, Token::read(merged, "watch_token")?);
        if let Some(watch) = &watch_token
            && token.as_ref().is_none_or(|token| token.is(watch.text.as_bytes()))
        {
            return Err(Error::invalid("watch_token needs a different token for steering; set token or token_file"));
        }
        let no_auth = merged.one("no_auth").map(|given| given.read(|text| choose("value", text, &SWITCH)));
        let hosts = merged.list("allow_host").iter().map(|given| given.read(host)).collect::<Result<_>>()?;
        Ok(Self { token, watch_token, no_auth: no_auth.transpose()?.unwrap_or(false), hosts })
    }

    fn allowed(&self, address: SocketAddr) -> Result<Option<SocketAddr>> {
        self.check_for(address).map(|()| Some(address))
    }

    /// Refuses to serve an address other than loopback without a token, unless `no_auth` allows that.
    pub fn check_for(&self, address: SocketAddr) -> Result<()> {
        if address.ip().to_canonical().is_loopback() || self.token.is_some() || self.no_auth {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "anybody who can reach {address} could watch and steer; set token or token_file, or accept that with \
             no_auth = true (--no-auth)"
        )))
    }
}

/// Returns the address for HTTP. Without the setting, a run that has outputs opens no port.
pub(super) fn listen(given: Option<SourcedValue>, has_outputs: bool, access: &Access) -> Result<Option<SocketAddr>> {
    let Some(given) = given else { return Ok((!has_outputs).then_some(on_loopback(HTTP_PORT))) };
    given.read(|text| access.allowed(listen_address(text, "http", HTTP_PORT)?))
}

/// Returns the address for RTSP. Without the setting, only the bare demo opens a port.
pub(super) fn rtsp_listen(
    given: Option<SourcedValue>,
    is_bare_demo: bool,
    access: &Access,
) -> Result<Option<SocketAddr>> {
    let Some(given) = given else { return Ok(is_bare_demo.then_some(on_loopback(RTSP_PORT))) };
    given.read(|text| match choose("value", text, &SWITCH) {
        // Port 0 asks for any free port, so it does not mean off.
        Ok(false) if text.trim() != "0" => Ok(None),
        _ => access.allowed(listen_address(text, "rtsp", RTSP_PORT)?),
    })
}

fn on_loopback(port: u16) -> SocketAddr {
    SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port)
}

/// Refuses two servers on one port, of which the second would wait for it for ever. Each address comes with its key.
pub(super) fn check_distinct(addresses: &[(String, SocketAddr)]) -> Result<()> {
    for (index, (key, address)) in addresses.iter().enumerate().filter(|(_, (_, address))| address.port() != 0) {
        let overlaps = |other: &SocketAddr| {
            let (a, b) = (address.ip(), other.ip());
            other.port() == address.port() && (a == b || a.is_unspecified() || b.is_unspecified())
        };
        if let Some((other_key, other)) = addresses[..index].iter().find(|(_, other)| overlaps(other)) {
            return Err(Error::invalid(format!(
                "{key} is {address} and {other_key} is {other}; give each its own port, or its own IP address"
            )));
        }
    }
    Ok(())
}

/// Returns the host name alone, in lower case, even if a whole URL was pasted.
fn host(written: &str) -> Result<String> {
    let text = written.trim().to_lowercase();
    let name = text.split_once("://").map_or(text.as_str(), |(_, rest)| rest).split(['/', ':']).next();
    let is_plain = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    match name.filter(is_plain).map(|name| name.trim_end_matches('.')) {
        Some(name) if !name.is_empty() => Ok(name.to_owned()),
        _ => Err(Error::invalid(format!("`{written}` is not one host name; write it as in cameras.example.org"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_read_as_people_write_it() {
        assert_eq!(host("https://Cam.Example.org:8443/door/").unwrap(), "cam.example.org");
        assert!(host("a.org, b.org").is_err() && host("*").is_err());
    }

    #[test]
    fn a_token_matches_only_itself() {
        let token = Token::new("\u{feff}abc \r\n").unwrap();
        assert!(token.is(b"abc") && !format!("{token:?}").contains("abc"));
        assert!(["", "ab", "abcd", "abc\0", "ABC"].iter().all(|other| !token.is(other.as_bytes())));
        assert!(
            ["", " \n", "a b", "a\nb", &"a".repeat(MAX_TOKEN_BYTES + 1)].iter().all(|text| Token::new(text).is_err())
        );
    }
}
