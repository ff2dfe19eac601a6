//! Reads the `Authorization` header, which HTTP and RTSP share.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::digest::{DigestAuthority, DigestLogin, DigestScope};
use super::rule::Credentials;

impl Credentials {
    /// Adds what a header shows: a Bearer token, a Basic password or a Digest response. The user's name is ignored.
    pub fn add_authorization(&mut self, header: &[u8], authority: &DigestAuthority, scope: DigestScope) {
        let Some((scheme, value)) = memchr::memchr(b' ', header).map(|at| header.split_at(at)) else { return };
        match scheme.to_ascii_lowercase().as_slice() {
            b"bearer" => self.tokens.push(value.trim_ascii().into()),
            b"basic" => self.tokens.extend(basic_password(value.trim_ascii())),
            _ => match authority.read(header, scope) {
                Some(DigestLogin::Proof(proof)) => self.proofs.push(proof),
                Some(DigestLogin::Stale) => self.has_stale_nonce = true,
                None => {}
            },
        }
    }
}

fn basic_password(encoded: &[u8]) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(encoded).ok()?.splitn(2, |&byte| byte == b':').nth(1).map(<[u8]>::to_vec)
}
