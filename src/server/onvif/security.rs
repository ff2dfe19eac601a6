//! Logins by WS-Security's UsernameToken, whose digests are good only once and only for a few minutes.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;

use super::time;
use super::xml::XmlElement;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_CLOCK_SKEW;
use crate::base::sync::lock;
use crate::server::access::Credentials;

/// This many digests take a few MB, and last for the whole time that they are good at 400 requests a second.
const MAX_REMEMBERED: usize = 1 << 18;

/// The login in a request's header. It is not `Debug`, so that no token can reach a log.
pub enum UsernameToken {
    Text(String),
    Digest { digest: Vec<u8>, nonce: Vec<u8>, created: String },
}

impl UsernameToken {
    pub fn in_header(header: &XmlElement) -> Option<Self> {
        let token = header.find("Security/UsernameToken")?;
        let password = token.find("Password")?;
        let (text, kind) = (password.text.trim(), password.attribute("Type"));
        if !kind.is_some_and(|kind| kind.ends_with("PasswordDigest")) {
            return Some(Self::Text(text.to_owned()));
        }
        let decoded = |text: &str| BASE64_STANDARD.decode(text).unwrap_or_default();
        let [nonce, created] = ["Nonce", "Created"].map(|name| token.value(name).unwrap_or_default());
        Some(Self::Digest { digest: decoded(text), nonce: decoded(nonce), created: created.to_owned() })
    }

    pub fn add_to(&self, credentials: &mut Credentials) {
        match self {
            Self::Text(password) => credentials.tokens.push(password.clone().into_bytes()),
            Self::Digest { digest, nonce, created } => {
                let (digest, start) = (digest.clone(), Sha1::new().chain_update(nonce).chain_update(created));
                let proof = move |password: &str| start.clone().chain_update(password).finalize().ct_eq(&digest).into();
                credentials.proofs.push(Arc::new(proof));
            }
        }
    }
}

/// A digest that has been used: the second in which it was made, and a keyed hash of it.
type UsedDigest = (i64, u64);

/// A digest that is being checked. Unless it is kept, it is forgotten again, so that strangers cannot fill the memory.
pub struct Claim<'a> {
    guard: &'a ReplayGuard,
    digest: Option<UsedDigest>,
}

impl Claim<'_> {
    pub fn keep(mut self) {
        self.digest = None;
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if let Some(digest) = self.digest {
            lock(&self.guard.remembered).digests.remove(&digest);
        }
    }
}

#[derive(Default)]
struct Remembered {
    digests: BTreeSet<UsedDigest>,
    /// Digests that were made up to this second have been forgotten early, for lack of room.
    forgotten_until: Option<i64>,
}

/// Refuses digests that are old, or that have been seen before.
#[derive(Default)]
pub struct ReplayGuard {
    remembered: Mutex<Remembered>,
    hasher: RandomState,
}

impl ReplayGuard {
    /// Marks a digest as used, or says why it is no good. A password in plain text has nothing to mark.
    pub fn claim(&self, token: &UsernameToken, now: Timestamp) -> Result<Claim<'_>> {
        let UsernameToken::Digest { digest, created, .. } = token else {
            return Ok(Claim { guard: self, digest: None });
        };
        let created = time::date_time(created).map_err(|error| error.about("the login's Created time"))?;
        let (skew, limit) = (created.as_second() - now.as_second(), MAX_CLOCK_SKEW.as_secs() as i64);
        if skew.abs() > limit {
            return Err(Error::invalid(format!(
                "the client's clock says {} and this camera's says {}, a difference of {} s where {limit} s are allowed; \
                 set both clocks by NTP, or let the client adjust its time to the camera's",
                time::written(created),
                time::written(now),
                skew.abs()
            )));
        }
        let Remembered { digests, forgotten_until } = &mut *lock(&self.remembered);
        while digests.first().is_some_and(|(second, _)| *second < now.as_second() - limit) {
            digests.pop_first();
        }
        // A clock that has been set back must not lock every client out.
        forgotten_until.take_if(|second| *second > now.as_second() + limit);
        if digests.len() >= MAX_REMEMBERED {
            *forgotten_until = digests.pop_first().map(|(second, _)| second);
        }
        let used = (created.as_second(), self.hasher.hash_one(digest));
        if Some(used.0) > *forgotten_until && digests.insert(used) {
            return Ok(Claim { guard: self, digest: Some(used) });
        }
        Err(Error::invalid("this login is a replay of an earlier one; make a new nonce for each request"))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn token(number: usize, created: Timestamp) -> UsernameToken {
        UsernameToken::Digest {
            digest: number.to_le_bytes().into(),
            nonce: Vec::new(),
            created: time::written(created),
        }
    }

    #[test]
    fn no_digest_is_good_twice_even_when_the_memory_is_full() {
        let (guard, start) = (ReplayGuard::default(), time::now());
        let at = |seconds| time::after(start, Duration::from_secs(seconds));
        let claim = |number, made, now| guard.claim(&token(number, at(made)), at(now)).map(Claim::keep);
        drop(guard.claim(&token(0, at(0)), at(0)));
        assert!(claim(0, 0, 0).is_ok());
        assert!(claim(0, 0, 300).unwrap_err().to_string().contains("replay"));
        assert!(claim(0, 0, 301).unwrap_err().to_string().contains("301 s"));

        lock(&guard.remembered).digests.extend((1..MAX_REMEMBERED as u64).map(|hash| (at(1).as_second(), hash)));
        assert!(claim(1, 2, 2).is_ok());
        assert!(claim(0, 0, 2).is_err());
        assert!(lock(&guard.remembered).digests.len() <= MAX_REMEMBERED);
        assert!(claim(2, 400, 400).is_ok());
        assert_eq!(lock(&guard.remembered).digests.len(), 1);
    }
}
