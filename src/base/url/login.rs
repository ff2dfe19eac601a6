//! Answers a server's authentication challenge, with Digest (RFC 7616) if it offers that, or else with Basic.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_auth::digest::Algorithm;
use http_auth::{ChallengeParser, DigestClient, PasswordParams};

/// The credentials for one server, and the scheme in which it wants them.
pub struct Login {
    /// The bytes of `user:password`.
    credentials: Vec<u8>,
    /// The state of Digest authentication, or `None` if the server takes only Basic.
    digest: Option<DigestClient>,
}

impl Login {
    /// Returns a login that sends Basic credentials without having been asked.
    pub fn basic(credentials: Vec<u8>) -> Self {
        Self { credentials, digest: None }
    }

    /// Chooses among the challenges of a `WWW-Authenticate` header. Returns `None` if none of them is supported.
    pub fn new(credentials: Vec<u8>, challenges: &str) -> Option<Self> {
        // Without `qop`, as is usual in RTSP, `http_auth` does not name the algorithm, and a server then assumes MD5.
        let digest = ChallengeParser::new(challenges)
            .filter_map(|challenge| DigestClient::try_from(&challenge.ok()?).ok())
            .find(|client| client.algorithm() == Algorithm::Md5 || !client.rfc2069_compat());
        // Basic needs none of its challenge's parameters, so it works even where they do not parse.
        let mut first_words = challenges.split(',').filter_map(|part| part.split_whitespace().next());
        let offers_basic = first_words.any(|word| word.eq_ignore_ascii_case("basic"));
        (digest.is_some() || offers_basic).then_some(Self { credentials, digest })
    }

    /// Returns the value of the `Authorization` header for one request.
    pub fn authorize(&mut self, method: &str, uri: &str) -> io::Result<String> {
        let Some(digest) = &mut self.digest else {
            return Ok(format!("Basic {}", BASE64_STANDARD.encode(&self.credentials)));
        };
        let credentials = String::from_utf8_lossy(&self.credentials);
        let (username, password) = credentials.split_once(':').unwrap_or((&credentials, ""));
        // The crate's error may quote the URI, whose query can hold a secret.
        digest
            .respond(&PasswordParams { username, password, uri, method, body: None })
            .map_err(|_| io::Error::other("the server's Digest challenge cannot be answered; let it take Basic"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn authorization(credentials: &[u8], challenges: &str) -> Option<String> {
        Some(Login::new(credentials.to_vec(), challenges)?.authorize("GET", "/dir/index.html").unwrap())
    }

    #[test]
    fn digest_with_md5_is_preferred_and_matches_the_example_of_rfc_2069() {
        let digest = r#"Digest realm="testrealm@host.com", nonce="dcd98b7102dd2f0e8b11d0f600bfb0c093""#;
        let challenges = format!(r#"Basic realm=x, Digest realm="x", nonce="1", algorithm=SHA-256, {digest}"#);
        let header = authorization(b"Mufasa:CircleOfLife", &challenges).unwrap();
        assert!(header.contains(r#"response="1949323746fe6a43ef61f9606e7febea""#), "{header}");
    }

    #[test]
    fn basic_takes_any_realm_and_any_bytes_and_other_schemes_are_refused() {
        for challenge in ["Basic", "Bearer realm=\"a\", basic realm=\"Caméra\""] {
            assert_eq!(authorization(b"me:\xe9", challenge).as_deref(), Some("Basic bWU66Q=="));
        }
        assert_eq!(authorization(b"me:word", "Bearer realm=\"basic\""), None);
    }
}
