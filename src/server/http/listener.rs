//! Listens for HTTP, and hands each connection to hyper.

use std::convert::Infallible;
use std::sync::Arc;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;

use super::context::{HttpClient, ServerContext};
use super::routes;
use super::socket::{ClientSocket, SocketIo};
use crate::base::error::Result;
use crate::base::limits::{MAX_HEADER_BYTES, MAX_REQUEST_TIME};
use crate::server::access::Connection;
use crate::server::listener::Listener;
use crate::server::onvif::{Endpoint, Service};

const TOO_MANY_CONNECTIONS: &[u8] =
    b"HTTP/1.0 503 Service Unavailable\r\nRetry-After: 5\r\nContent-Type: application/json\r\n\r\n\
    {\"error\":\"too many connections; try again later\"}\n";

/// Serves HTTP on an endpoint's address, in a task of the present runtime.
pub fn listen(endpoint: Arc<Endpoint>, server: Arc<ServerContext>) -> Result<()> {
    let setting = if endpoint.view.is_some() { "onvif_listen" } else { "--listen" };
    let listener =
        Listener { address: endpoint.listen, setting, gate: server.gate.clone(), refusal: TOO_MANY_CONNECTIONS };
    let announced = endpoint.clone();
    let announce = move |bound| {
        announced.bound.get_or_init(|| bound);
        match &announced.view {
            None => log::info!("serving on http://{bound}/"),
            Some(view) => log::info!(
                "view {view}: ONVIF is at http://{bound}{}, with the MAC address {}",
                Service::Device.path(),
                announced.identity().mac()
            ),
        }
    };
    let serve = move |stream, connection| serve_connection(stream, connection, endpoint.clone(), server.clone());
    listener.spawn(announce, serve).map(drop)
}

fn serve_connection(
    stream: TcpStream,
    connection: Arc<Connection>,
    endpoint: Arc<Endpoint>,
    server: Arc<ServerContext>,
) {
    let local = stream.local_addr().unwrap_or_else(|_| endpoint.address());
    let socket = ClientSocket::new(stream, server.traffic.clone());
    let client = HttpClient { connection: connection.clone(), socket: socket.clone(), endpoint, local };
    let service = service_fn(move |request| {
        let (server, client) = (server.clone(), client.clone());
        async move { Ok::<_, Infallible>(routes::answer(server, client, request).await) }
    });
    // Simple MJPEG clients match header names by case. `writev` keeps hyper from copying pictures.
    let exchange = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(MAX_REQUEST_TIME)
        .max_buf_size(MAX_HEADER_BYTES)
        .max_header_size(MAX_HEADER_BYTES)
        .title_case_headers(true)
        .writev(true)
        .serve_connection(TokioIo::new(SocketIo::new(socket.clone())), service);
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = connection.must_close() => {}
            () = socket.stalled() => {}
            ended = exchange => ended.unwrap_or_else(|error| log::debug!("a connection ended: {error}")),
        }
    });
}
