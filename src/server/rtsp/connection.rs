//! Runs one RTSP connection: reads its requests, and writes their responses between the packets of its sessions.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use super::context::RtspContext;
use super::control::{ControlConnection, Endpoints, Outgoing};
use super::methods::RtspClient;
use super::request::{Message, take_message};
use super::response::{Outcome, Response, Status};
use super::session::SESSION_TIMEOUT;
use super::stats::RtspStats;
use crate::base::limits::{MAX_REQUEST_TIME, MAX_STALL};
use crate::server::access::Connection;

const READ_BYTES: usize = 2048;
/// Closing a socket with unread bytes resets it, which can discard our last response. So they are read for this long.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    /// All that was queued has been sent.
    Closed,
    /// The client has stalled, vanished or lost its right to watch, and must get nothing more.
    Aborted,
}

pub async fn serve(
    server: &Arc<RtspContext>,
    stream: impl AsyncRead + AsyncWrite,
    connection: Arc<Connection>,
    endpoints: Option<Endpoints>,
) -> Ending {
    let ((mut reader, writer), (control, queued)) = (tokio::io::split(stream), ControlConnection::new(endpoints));
    let read = async {
        let client = RtspClient::new(server.clone(), control.clone(), connection.clone());
        let refusal = tokio::select! {
            answered = answer_requests(server, &control, client, &mut reader) => answered.err(),
            () = control.hang_up.notified() => None,
        };
        server.sessions.remove_carried_by(&control);
        if let Some(refusal) = refusal {
            let _ = control.outbox.send(Outgoing::Bytes(refusal.to_bytes(None))).await;
        }
        let _ = control.outbox.send(Outgoing::Close).await;
        std::future::pending().await
    };
    let ending = tokio::select! {
        biased;
        () = connection.must_close() => Ending::Aborted,
        ending = write_queued(queued, writer, &server.stats) => ending,
        ending = read => ending,
    };
    server.sessions.remove_carried_by(&control);
    if ending == Ending::Closed {
        let mut nowhere = tokio::io::sink();
        tokio::select! {
            () = connection.must_close() => {}
            _ = timeout(LINGER, tokio::io::copy(&mut reader, &mut nowhere)) => {}
        }
    }
    ending
}

/// Answers requests in order until the client closes the connection or leaves it unused. An error is its last response.
async fn answer_requests(
    server: &RtspContext,
    control: &Arc<ControlConnection>,
    mut client: RtspClient,
    reader: &mut (impl AsyncRead + Unpin),
) -> Outcome<()> {
    let (mut received, mut deadline) = (BytesMut::new(), Instant::now() + MAX_REQUEST_TIME);
    loop {
        while let Some(message) = take_message(&mut received)? {
            match message {
                Message::Request(request) => {
                    if request.session().is_none() {
                        control.last_heard.touch();
                    }
                    let response = client.answer(&request).await;
                    let _ = control.outbox.send(Outgoing::Bytes(response.to_bytes(request.sequence()))).await;
                    response.on_sent.into_iter().for_each(|on_sent| _ = on_sent.send(()));
                }
                Message::KeepAlive => control.last_heard.touch(),
            }
            deadline = Instant::now() + if received.is_empty() { SESSION_TIMEOUT } else { MAX_REQUEST_TIME };
        }
        let is_between_messages = received.is_empty();
        received.reserve(READ_BYTES);
        match timeout_at(deadline, reader.read_buf(&mut received)).await {
            Ok(Ok(0) | Err(_)) => return Ok(()),
            Ok(Ok(_)) if is_between_messages => deadline = Instant::now() + MAX_REQUEST_TIME,
            Ok(Ok(_)) => {}
            Err(_) if !is_between_messages => {
                return Err(Response::refusal(
                    Status::REQUEST_TIMEOUT,
                    format!("a request may take {MAX_REQUEST_TIME:?}"),
                ));
            }
            Err(_) if server.sessions.any_uses(control) => deadline = Instant::now() + SESSION_TIMEOUT,
            Err(_) => return Ok(()),
        }
    }
}

async fn write_queued(
    mut queued: mpsc::Receiver<Outgoing>,
    mut writer: impl AsyncWrite + Unpin,
    stats: &RtspStats,
) -> Ending {
    while let Some(Outgoing::Bytes(bytes)) = queued.recv().await {
        let mut rest = bytes.as_slice();
        while !rest.is_empty() {
            match timeout(MAX_STALL, writer.write_buf(&mut rest)).await {
                Ok(Ok(0) | Err(_)) => return Ending::Aborted,
                Ok(Ok(written)) => _ = stats.sent_bytes.inc_by(written as u64),
                Err(_) => {
                    let count = stats.stalled.inc() + 1;
                    if count.is_power_of_two() {
                        log::warn!(
                            "an RTSP reader has read nothing for {MAX_STALL:?}, and is dropped ({count} so far)"
                        );
                    }
                    return Ending::Aborted;
                }
            }
        }
    }
    let _ = writer.shutdown().await;
    Ending::Closed
}
