//! Carries ONVIF's requests: it checks each call against the access rule, and gives each fault its HTTP status.

use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::{HeaderValue, WWW_AUTHENTICATE};
use hyper::http::request::Parts;

use super::context::{HttpClient, ServerContext};
use super::reply::{self, Refusal, Reply};
use super::{access, body};
use crate::server::access::{Credentials, Denial, Grant, Role};
use crate::server::onvif::{self, CONTENT_TYPE, Call, CallContext, Fault, Permission};

pub const PREFIX: &str = "/onvif/";

/// Answers a SOAP request. The operation decides who may call it, so the body is read before the login is checked.
pub async fn answer(
    server: &ServerContext,
    client: &HttpClient,
    head: &Parts,
    mut body: Incoming,
    token: Option<&str>,
) -> Reply {
    let bytes = match body::read(&mut body).await {
        Ok(bytes) => bytes,
        Err(Refusal(status, reason)) => {
            body::skip(body).await;
            return fault_with_status(&Fault::malformed(reason), status);
        }
    };
    let credentials = access::credentials(&server.gate, head, token);
    let (call, request) = match Call::parse(&bytes) {
        Ok(parsed) => parsed,
        // curl and others ask for a Digest challenge with an empty body, and send the real one only then.
        Err(fault) if bytes.is_empty() => {
            let denial = client.connection.authorize(credentials, Role::Watch).await.err();
            return denial.map_or_else(|| refuse(&fault), |denial| deny(server, denial));
        }
        Err(fault) => return refuse(&fault),
    };
    // The grant lasts as long as the call, so that a revoked token ends a pull that waits.
    let _grant = match authorize(server, client, &call, credentials).await {
        Ok(grant) => grant,
        Err(reply) => return *reply,
    };
    let _permit = if call.permission == Permission::Store { server.change_permits.acquire().await.ok() } else { None };
    let context = CallContext {
        request,
        endpoint: client.endpoint.clone(),
        addresses: client.addresses(server, head),
        steering: server.served.steering.clone(),
        encoders: server.served.encoders.clone(),
    };
    match call.answer(head.uri.path(), context, &server.subscriptions).await {
        Ok(envelope) => reply::whole(CONTENT_TYPE, envelope),
        Err(fault) => refuse(&fault),
    }
}

/// Checks the logins in a call's HTTP and SOAP headers, of which one must be good. ONVIF would need both to be, but
/// either proves the token. Returns no grant for a call that needs no login and has none.
async fn authorize(
    server: &ServerContext,
    client: &HttpClient,
    call: &Call,
    mut credentials: Credentials,
) -> Result<Option<Grant>, Box<Reply>> {
    let login = call.login();
    let is_anonymous = login.is_none() && credentials.tokens.is_empty() && credentials.proofs.is_empty();
    let claim =
        login.map(|login| server.replays.claim(&login, onvif::now()).inspect(|_| login.add_to(&mut credentials)));
    let needed =
        if matches!(call.permission, Permission::Steer | Permission::Store) { Role::Steer } else { Role::Watch };
    let result = client.connection.authorize(credentials, needed).await;
    let problem = match claim {
        Some(Ok(claim)) if matches!(result, Ok(_) | Err(Denial::WatchOnly)) => {
            claim.keep();
            None
        }
        Some(Ok(_)) => Some("the password must be warpline's token, under any user name".to_owned()),
        Some(Err(error)) => Some(error.to_string()),
        None => None,
    };
    let is_open = call.permission == Permission::Clock || (call.permission == Permission::Public && is_anonymous);
    match (result, problem) {
        (Ok(grant), _) => Ok(Some(grant)),
        (Err(Denial::NoValidToken | Denial::StaleNonce | Denial::TooManyFailures), _) if is_open => Ok(None),
        // ONVIF keeps status 401 for clients that have not tried WS-Security.
        (Err(Denial::NoValidToken), Some(problem)) => {
            server.traffic.denied.inc();
            Err(refuse(&Fault::not_authorized(problem)).into())
        }
        (Err(denial), _) => Err(deny(server, denial).into()),
    }
}

fn deny(server: &ServerContext, denial: Denial) -> Reply {
    let Refusal(status, reason) = denial.into();
    let mut reply = fault_with_status(&Fault::not_authorized(reason), status);
    offer_digest(server, &mut reply, denial);
    reply
}

/// Makes a response with status 401 ask for a Digest login first, which recorders expect, and for a Basic one second.
pub fn offer_digest(server: &ServerContext, reply: &mut Reply, denial: Denial) {
    if reply.status() == StatusCode::UNAUTHORIZED {
        reply::set(reply, "www-authenticate", &server.gate.digest.http_challenge(denial == Denial::StaleNonce));
        reply.headers_mut().append(WWW_AUTHENTICATE, HeaderValue::from_static(reply::BASIC_CHALLENGE));
    }
}

fn refuse(fault: &Fault) -> Reply {
    fault_with_status(fault, if fault.is_senders { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR })
}

fn fault_with_status(fault: &Fault, status: StatusCode) -> Reply {
    let mut reply = reply::whole(CONTENT_TYPE, fault.to_envelope());
    reply::set_status(&mut reply, status);
    reply
}
