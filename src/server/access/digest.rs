//! Digest logins with MD5 (RFC 7616, and RFC 2069 without `qop`), which prove a password without sending it.
//!
//! A nonce is its time of issue and a signature, so a challenge costs no memory.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use http_auth::ChallengeParser;
use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, percent_decode_str, percent_encode};
use sha1::Sha1;
use subtle::ConstantTimeEq;
use tokio::time::Instant;

use super::rule::Proof;
use crate::base::sync::lock;

pub const REALM: &str = "warpline";
pub(super) const NONCE_LIFETIME: Duration = Duration::from_secs(300);
/// This many accepted responses are remembered. Past that, the oldest nonces expire early.
pub(super) const MAX_USED_RESPONSES: usize = 8192;

/// The request that a Digest response came with.
#[derive(Clone, Copy)]
pub enum DigestScope<'a> {
    /// The response must name this path and query, and works only once.
    Http { method: &'a str, target: &'a str },
    /// RTSP clients repeat their responses, and do not agree on which URI to name in them.
    Rtsp { method: &'a str },
}

/// What a Digest `Authorization` header amounts to.
pub(super) enum DigestLogin {
    Proof(Proof),
    /// The nonce is too old, is not ours or has been used with this response. RFC 7616 calls it stale only if
    /// the password is right, but that is not tested, so that a replay cannot tell whether a token is still good.
    Stale,
}

#[derive(Default)]
struct Nonces {
    /// The latest nonce's time, in microseconds since the start. No two nonces have the same.
    latest: u64,
    /// Nonces from before this time have expired early.
    oldest_valid: u64,
    /// Each response that HTTP has accepted, after its nonce's time. Only a right password adds one.
    used: BTreeSet<(u64, [u8; 16])>,
}

impl Nonces {
    /// Records an accepted response, and returns whether this is its first use.
    fn use_once(&mut self, issued: u64, response: [u8; 16]) -> bool {
        let is_first = issued >= self.oldest_valid && self.used.insert((issued, response));
        if self.used.len() > MAX_USED_RESPONSES
            && let Some((forgotten, _)) = self.used.pop_first()
        {
            self.oldest_valid = forgotten + 1;
        }
        is_first
    }
}

/// Makes challenges, and reads the responses to them.
pub struct DigestAuthority {
    key: [u8; 32],
    start: Instant,
    nonces: Arc<Mutex<Nonces>>,
}

impl DigestAuthority {
    pub(super) fn new() -> Self {
        Self { key: super::random::secret_bytes(), start: Instant::now(), nonces: Arc::default() }
    }

    /// Returns the value of a `WWW-Authenticate` header for HTTP. `is_stale` makes a client try the same password again.
    pub fn http_challenge(&self, is_stale: bool) -> String {
        self.challenge(", qop=\"auth\", algorithm=MD5", is_stale)
    }

    /// Returns the same for RTSP, many of whose clients know only the form without `qop`.
    pub fn rtsp_challenge(&self, is_stale: bool) -> String {
        self.challenge("", is_stale)
    }

    fn challenge(&self, options: &str, is_stale: bool) -> String {
        let mut nonces = lock(&self.nonces);
        nonces.latest = self.now().max(nonces.latest + 1);
        let stale = if is_stale { ", stale=true" } else { "" };
        format!("Digest realm=\"{REALM}\", nonce=\"{}\"{stale}{options}", self.nonce(nonces.latest))
    }

    /// Reads an `Authorization` header. Returns `None` if it is no Digest response that suits the request.
    pub(super) fn read(&self, header: &[u8], scope: DigestScope) -> Option<DigestLogin> {
        let response = DigestResponse::parse(header)?;
        let (method, is_single_use) = match scope {
            DigestScope::Http { target, .. } if !names_target(&response.uri, target) => return None,
            DigestScope::Http { method, .. } => (method.to_owned(), true),
            DigestScope::Rtsp { method } => (method.to_owned(), false),
        };
        let is_unused = |issued: &u64| {
            let nonces = lock(&self.nonces);
            *issued >= nonces.oldest_valid && !nonces.used.contains(&(*issued, response.digest))
        };
        let Some(issued) = self.time_of(&response.nonce).filter(|issued| !is_single_use || is_unused(issued)) else {
            return Some(DigestLogin::Stale);
        };
        // A reload tests the proof again, which must not count as a replay.
        let (nonces, is_first_use) = (self.nonces.clone(), OnceLock::new());
        Some(DigestLogin::Proof(Arc::new(move |password| {
            response.proves(password, &method)
                && (!is_single_use || *is_first_use.get_or_init(|| lock(&nonces).use_once(issued, response.digest)))
        })))
    }

    fn now(&self) -> u64 {
        self.start.elapsed().as_micros() as u64
    }

    fn nonce(&self, issued: u64) -> String {
        // The hash's input has a fixed length and its output is cut short, so it cannot be extended.
        let signature = Sha1::new().chain_update(self.key).chain_update(issued.to_be_bytes()).finalize();
        format!("{issued:016x}{}", hex::encode(&signature[..8]))
    }

    /// Returns when a nonce was issued, if it is ours and has not expired.
    fn time_of(&self, nonce: &[u8]) -> Option<u64> {
        let issued = u64::from_str_radix(str::from_utf8(nonce.get(..16)?).ok()?, 16).ok()?;
        let age = Duration::from_micros(self.now().saturating_sub(issued));
        (bool::from(self.nonce(issued).as_bytes().ct_eq(nonce)) && age < NONCE_LIFETIME).then_some(issued)
    }
}

/// Returns whether a response's URI is the request's path and query, alone or as part of a whole URL.
fn names_target(uri: &[u8], target: &str) -> bool {
    let after_scheme = uri.strip_prefix(b"http://").or_else(|| uri.strip_prefix(b"https://"));
    let path = after_scheme.and_then(|rest| Some(&rest[memchr::memchr(b'/', rest)?..]));
    path.unwrap_or(uri) == target.as_bytes()
}

struct DigestResponse {
    username: Vec<u8>,
    nonce: Vec<u8>,
    uri: Vec<u8>,
    /// The client's count and nonce, which come with `qop=auth`.
    counted: Option<[Vec<u8>; 2]>,
    digest: [u8; 16],
}

impl DigestResponse {
    fn parse(header: &[u8]) -> Option<Self> {
        // The parser takes only ASCII, and a user's name may be anything, so other bytes pass through it escaped.
        const ESCAPED: &AsciiSet = &AsciiSet::EMPTY.add(b'%');
        let header = percent_encode(header, ESCAPED).to_string();
        let parsed = ChallengeParser::new(&header).next()?.ok()?;
        let field = |name: &str| -> Option<Vec<u8>> {
            let (_, value) = parsed.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
            Some(percent_decode_str(&value.to_unescaped()).collect())
        };
        let is_md5 = field("algorithm").is_none_or(|name| name.eq_ignore_ascii_case(b"md5"));
        if !parsed.scheme.eq_ignore_ascii_case("digest") || !is_md5 {
            return None;
        }
        let counted = match field("qop").as_deref() {
            None | Some(b"") => None,
            Some(b"auth") => Some([field("nc")?, field("cnonce")?]),
            Some(_) => return None,
        };
        let digest = hex::decode(field("response")?).ok()?.try_into().ok()?;
        Some(Self { username: field("username")?, nonce: field("nonce")?, uri: field("uri")?, counted, digest })
    }

    fn proves(&self, password: &str, method: &str) -> bool {
        let hash = |parts: &[&[u8]]| Md5::digest(parts.join(&b':'));
        let secret = hex::encode(hash(&[&self.username, REALM.as_bytes(), password.as_bytes()]));
        let request = hex::encode(hash(&[method.as_bytes(), &self.uri]));
        let expected = match &self.counted {
            Some([count, cnonce]) => {
                hash(&[secret.as_bytes(), &self.nonce, count, cnonce, b"auth", request.as_bytes()])
            }
            None => hash(&[secret.as_bytes(), &self.nonce, request.as_bytes()]),
        };
        expected[..].ct_eq(&self.digest).into()
    }
}
