//! Checks each request against the access rule, and sends it to the handler of its route.

use std::sync::Arc;

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use serde_json::json;

use super::api::Links;
use super::context::{HttpClient, ServerContext};
use super::pictures::{self, Framing};
use super::query::Query;
use super::reply::{self, Outcome, Refusal, Reply};
use super::socket::ClientSocket;
use super::{access, api, body, metrics, onvif, status, video};
use crate::base::spec::unknown;
use crate::pipeline::Subject;
use crate::server::access::{Grant, Role};
use crate::server::onvif::subject_of;
use crate::server::page;
use crate::settings::rate;

const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'";

pub async fn answer(server: Arc<ServerContext>, client: HttpClient, request: Request<Incoming>) -> Reply {
    server.traffic.requests.inc();
    let mut reply = guard(&server, &client, request).await.unwrap_or_else(Refusal::into_reply);
    if matches!(reply.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
        server.traffic.denied.inc();
    }
    for (name, value) in
        [("cache-control", "no-store"), ("x-content-type-options", "nosniff"), ("referrer-policy", "same-origin")]
    {
        reply::set(&mut reply, name, value);
    }
    reply
}

/// Lets a request through to its route if the access rule allows it.
async fn guard(server: &Arc<ServerContext>, client: &HttpClient, request: Request<Incoming>) -> Outcome {
    let (head, body) = request.into_parts();
    let query = Query::of(&head.uri);
    if head.uri.path() == "/healthz" && is_read_only(&head) {
        return Ok(status::health(server));
    }
    let is_onvif = head.uri.path().starts_with(onvif::PREFIX);
    if is_onvif && head.method == Method::POST {
        return Ok(onvif::answer(server, client, &head, body, query.token.as_deref()).await);
    }
    let needed = if is_read_only(&head) { Role::Watch } else { Role::Steer };
    let credentials = access::credentials(&server.gate, &head, query.token.as_deref());
    let grant = match client.connection.authorize(credentials, needed).await {
        Ok(grant) => grant,
        Err(denial) => {
            let mut reply = access::refuse(&server.gate, denial);
            if is_onvif {
                onvif::offer_digest(server, &mut reply, denial);
            }
            return Ok(reply);
        }
    };
    let reply = route(server, client, &grant, &head, &query, body).await?;
    // The body owns the grant, so that a stream is held to the rule for as long as it runs.
    Ok(reply::holding(reply, grant))
}

fn is_read_only(head: &Parts) -> bool {
    matches!(head.method, Method::GET | Method::HEAD)
}

async fn route(
    server: &Arc<ServerContext>,
    client: &HttpClient,
    grant: &Grant,
    head: &Parts,
    query: &Query,
    mut body: Incoming,
) -> Outcome {
    let (path, is_read_only) = (head.uri.path(), is_read_only(head));
    let segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    let picture = async |subject, form: &str| picture(server, &client.socket, grant, subject, form, head, query).await;
    match (segments.as_slice(), query.action.as_deref()) {
        (["api", "access"], _) if is_read_only => Ok(reply::json(&json!({"steer": grant.role == Role::Steer}))),
        (["api", rest @ ..], _) => {
            let links = Links { addresses: client.addresses(server, head), endpoints: server.served.endpoints.clone() };
            api(server, links, head, rest.join("/"), body::read(&mut body).await?).await
        }
        _ if !is_read_only => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "only /api/ takes changes")),
        (["views", name, form], _) => picture(view(server, Some(name))?, form).await,
        (["views", name, "sub", form], _) => picture(sub_stream(server, name)?, form).await,
        (["onvif", "snapshot", file], _) => match subject_of(file.strip_suffix(".jpg").unwrap_or(file)) {
            Subject::Sub(name) => picture(sub_stream(server, &name)?, "snapshot.jpg").await,
            whole => picture(view(server, whole.view())?, "snapshot.jpg").await,
        },
        (["onvif", ..], _) => {
            Err(Refusal::new(StatusCode::NOT_FOUND, "this address is for a recorder, which sends it SOAP by POST"))
        }
        (["source", form], _) => picture(Subject::PREVIEW, form).await,
        (["stream"], _) | ([], Some("stream" | "stream_0")) => picture(view(server, None)?, "stream").await,
        (["snapshot" | "snapshot.jpg"], _) | ([], Some("snapshot" | "snapshot_0")) => {
            picture(view(server, None)?, "snapshot.jpg").await
        }
        (["state"], _) => Ok(status::state(server)),
        (["metrics"], _) => blocking(server, metrics::report).await,
        _ => page(head, query),
    }
}

/// Serves a view or the preview in the form that the last part of the path names.
async fn picture(
    server: &ServerContext,
    socket: &Arc<ClientSocket>,
    grant: &Grant,
    subject: Subject,
    form: &str,
    head: &Parts,
    query: &Query,
) -> Outcome {
    // This counts the request against the limit on streams, and returns the rate that was asked for.
    let start = || -> Outcome<Option<f64>> {
        let fps = query.fps.as_deref().map(rate).transpose();
        let fps = fps.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error.about("fps")))?;
        grant.start_stream().map(|()| fps).map_err(|error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error))
    };
    let stream = async |subject, framing| pictures::stream(server, socket, subject, framing, start()?).await;
    match form {
        "snapshot.jpg" => pictures::snapshot(server, socket, subject).await,
        "stream" if query.advance_headers => stream(subject, Framing::MultipartAhead).await,
        "stream" => stream(subject, Framing::Multipart).await,
        "stream.ts" => match &subject {
            Subject::View(_) | Subject::Sub(_) => video::stream(server, &subject, start()?).await,
            Subject::Frame(_) => Err(not_found(head)),
        },
        "stream.y4m" => stream(subject, Framing::Y4m).await,
        _ => Err(not_found(head)),
    }
}

/// Finds the named view, or the first if no name is given.
fn view(server: &ServerContext, name: Option<&str>) -> Outcome<Subject> {
    let scene = server.served.pipeline.scene.get();
    let mut names = scene.views.iter().map(|view| view.name.as_str());
    let missing = |names| Refusal::new(StatusCode::NOT_FOUND, unknown("view", name.unwrap_or_default(), names));
    let all = names.clone();
    let found = names.find(|known| name.is_none_or(|name| name == *known)).ok_or_else(|| missing(all))?;
    Ok(Subject::View(found.to_owned()))
}

fn sub_stream(server: &ServerContext, name: &str) -> Outcome<Subject> {
    view(server, Some(name))?;
    let missing = || Refusal::new(StatusCode::NOT_FOUND, format!("view {name} has no sub-stream; give it sub=640x360"));
    Some(Subject::Sub(name.to_owned()))
        .filter(|sub| server.served.pipeline.scene.snapshot().has(sub))
        .ok_or_else(missing)
}

/// `path` is what follows `/api/`.
async fn api(server: &Arc<ServerContext>, links: Links, head: &Parts, path: String, body: Bytes) -> Outcome {
    let (method, query) = (head.method.clone(), head.uri.query().unwrap_or_default().to_owned());
    let is_change = !matches!(method, Method::GET | Method::HEAD);
    let _permit = if is_change { server.change_permits.acquire().await.ok() } else { None };
    blocking(server, move |server| {
        api::handle(&server.served.steering, &server.served.encoders, &links, &method, (&path, &query), &body)
    })
    .await
}

fn page(head: &Parts, query: &Query) -> Outcome {
    let (content_type, bytes) = page::asset(head.uri.path()).ok_or_else(|| not_found(head))?;
    let mut reply = reply::whole(content_type, bytes);
    reply::set(&mut reply, "content-security-policy", PAGE_POLICY);
    if let Some(token) = query.token.as_ref().filter(|_| head.uri.path() == "/") {
        reply::set(&mut reply, "set-cookie", &access::cookie(&head.headers, token));
    }
    Ok(reply)
}

fn not_found(head: &Parts) -> Refusal {
    let message = format!("nothing is served at {}; try /, /stream or /views/NAME/snapshot.jpg", head.uri.path());
    Refusal::new(StatusCode::NOT_FOUND, message)
}

/// Runs work that touches files on another thread, so that it cannot hold up the streams.
async fn blocking(server: &Arc<ServerContext>, work: impl FnOnce(&ServerContext) -> Reply + Send + 'static) -> Outcome {
    let server = server.clone();
    let done = tokio::task::spawn_blocking(move || work(&server)).await;
    done.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}
