//! Checks an RTSP request against the access rule, and turns a denial into a response.

use std::sync::Arc;

use super::request::Request;
use super::response::{Outcome, Response, Status};
use super::uri::StreamUri;
use crate::server::access::{Connection, Credentials, Denial, DigestScope, Gate, Grant, REALM, Role};

/// The login of one connection.
pub struct ConnectionLogin {
    connection: Arc<Connection>,
    /// The credentials that were last accepted. They stand in for those that a later request lacks, because `?token=`
    /// is not repeated in SETUP, and because many clients cannot renew a nonce in the middle of a session.
    accepted: Option<Credentials>,
}

impl ConnectionLogin {
    pub fn new(connection: Arc<Connection>) -> Self {
        Self { connection, accepted: None }
    }

    pub async fn authorize(&mut self, gate: &Gate, request: &Request) -> Outcome<Grant> {
        let mut shown = Credentials::default();
        if let Some(header) = request.header_bytes("Authorization") {
            shown.add_authorization(header, &gate.digest, DigestScope::Rtsp { method: &request.method });
        }
        shown.tokens.extend(StreamUri::of(&request.uri).token());
        let shows_nothing = shown.tokens.is_empty() && shown.proofs.is_empty();
        let credentials = self.accepted.take().filter(|_| shows_nothing).unwrap_or(shown);
        let grant = self.connection.authorize(credentials.clone(), Role::Watch).await;
        self.accepted = (grant.is_ok() && !credentials.has_stale_nonce).then_some(credentials);
        grant.map_err(|denial| refuse(gate, denial))
    }
}

fn refuse(gate: &Gate, denial: Denial) -> Response {
    if denial == Denial::TooManyFailures {
        return Response::refusal(
            Status::UNAVAILABLE,
            "too many logins from this address have failed; try again later",
        );
    }
    Response::refusal(Status::UNAUTHORIZED, "a valid token is needed, as the password of any user or as ?token=")
        .with("WWW-Authenticate", gate.digest.rtsp_challenge(denial == Denial::StaleNonce))
        .with("WWW-Authenticate", format!("Basic realm=\"{REALM}\""))
}
