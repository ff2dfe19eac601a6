//! Decides from a request's credentials whether its client may watch or steer.

use std::net::IpAddr;
use std::sync::Arc;

use crate::os;
use crate::settings::Access;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Watch,
    Steer,
}

/// Tests whether a client has made its digest from this password. It is called again at each reload.
pub type Proof = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// The tokens and headers that one request presents. It is not `Debug`, so that no token can reach a log.
#[derive(Clone, Default)]
pub struct Credentials {
    /// Every token that the request carries. The first valid one decides the role.
    pub tokens: Vec<Vec<u8>>,
    /// The digests that the request carries. They are tried after the tokens.
    pub proofs: Vec<Proof>,
    /// The request has a digest that was not tested, because its nonce is no longer valid.
    pub has_stale_nonce: bool,
    /// The name and port by which a browser reached us. Protocols that no browser speaks leave it out.
    pub host: Option<String>,
    /// The site of the page that made a browser send the request.
    pub origin: Option<String>,
}

impl Credentials {
    pub(super) fn secrets(&self) -> impl Iterator<Item = Secret<'_>> {
        self.tokens.iter().map(|token| Secret::Token(token)).chain(self.proofs.iter().map(Secret::Proof))
    }
}

/// One attempt at a token.
#[derive(Clone, Copy)]
pub enum Secret<'a> {
    Token(&'a [u8]),
    Proof(&'a Proof),
}

impl Secret<'_> {
    /// Returns whether this is the token of exactly that role.
    pub fn is_token_of(self, role: Role, access: &Access) -> bool {
        let token = if role == Role::Steer { &access.token } else { &access.watch_token };
        token.as_ref().is_some_and(|token| match self {
            Self::Token(offered) => token.is(offered),
            Self::Proof(proof) => token.satisfies(proof.as_ref()),
        })
    }

    pub fn role(self, access: &Access) -> Option<Role> {
        [Role::Watch, Role::Steer].into_iter().filter(|role| self.is_token_of(*role, access)).max()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    /// A page from another site made the browser send the request.
    ForeignOrigin,
    /// No token is set, and the request names a host that is not known to be ours.
    UnknownHost,
    NoValidToken,
    /// The client must make its digest again, with a new nonce.
    StaleNonce,
    /// The client's address has failed so many logins that this one has waited too long for its turn.
    TooManyFailures,
    /// The token is valid, but may not steer.
    WatchOnly,
}

/// Returns the client's role if it is at least the one that is `needed`, and otherwise the reason for refusing.
pub fn check_access(access: &Access, credentials: &Credentials, needed: Role) -> Result<Role, Denial> {
    check_origin(access, credentials)?;
    if access.token.is_none() {
        // A foreign site can point its own name at our address (DNS rebinding), which passes the origin check.
        let is_known = credentials.host.as_deref().is_none_or(|host| is_our_name(access, &name_in(host)));
        return if is_known { Ok(Role::Steer) } else { Err(Denial::UnknownHost) };
    }
    let denial = if credentials.has_stale_nonce { Denial::StaleNonce } else { Denial::NoValidToken };
    let role = credentials.secrets().find_map(|secret| secret.role(access)).ok_or(denial)?;
    if role >= needed { Ok(role) } else { Err(Denial::WatchOnly) }
}

pub fn check_origin(access: &Access, credentials: &Credentials) -> Result<(), Denial> {
    let host = credentials.host.as_deref().unwrap_or_default();
    let is_ours = credentials.origin.as_deref().is_none_or(|origin| is_our_origin(access, origin, host));
    if is_ours { Ok(()) } else { Err(Denial::ForeignOrigin) }
}

fn is_our_origin(access: &Access, origin: &str, host: &str) -> bool {
    let authority = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
    authority
        .is_some_and(|authority| authority.eq_ignore_ascii_case(host) || access.hosts.contains(&name_in(authority)))
}

/// Returns true if a host name is safe from DNS rebinding, because no stranger can point it at our address.
fn is_our_name(access: &Access, name: &String) -> bool {
    let is_this_machine =
        || os::host::name().is_some_and(|own| own.eq_ignore_ascii_case(name.strip_suffix(".local").unwrap_or(name)));
    name.parse::<IpAddr>().is_ok() || name == "localhost" || access.hosts.contains(name) || is_this_machine()
}

/// Returns the host of a `host:port` text in lower case, without brackets or a final dot.
fn name_in(authority: &str) -> String {
    let name = match authority.strip_prefix('[') {
        Some(rest) => rest.split(']').next(),
        None => authority.split(':').next(),
    };
    name.unwrap_or_default().trim_end_matches('.').to_lowercase()
}
