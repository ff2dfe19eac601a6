//! The fuzz target for the RTSP server. Its input is all that one client sends, on a connection in memory.

use std::time::Duration;

use rtsp_types::{Message, headers};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::server::rtsp::mock::MockServer;
use crate::settings::{Access, Token};

/// Checks that the answers are sound RTSP however the input is cut up, and that they show nothing without the token.
/// Returns whether any request has opened a stream.
pub fn requests(bytes: &[u8]) -> bool {
    let statuses = |messages: &[Message<Vec<u8>>]| -> Vec<u16> {
        let status =
            |message: &Message<_>| if let Message::Response(one) = message { Some(one.status()) } else { None };
        messages.iter().filter_map(status).map(u16::from).collect()
    };
    let open = answers(bytes, Access::default(), usize::MAX);
    assert_eq!(statuses(&open), statuses(&answers(bytes, Access::default(), 1 + bytes.len() % 67)));
    let token = Token::new(&format!("{:032x}", fastrand::u128(..))).ok();
    assert!(!answers(bytes, Access { token, ..Access::default() }, usize::MAX).iter().any(shows_a_stream));
    open.iter().any(shows_a_stream)
}

fn shows_a_stream(message: &Message<Vec<u8>>) -> bool {
    let Message::Response(response) = message else { return true };
    [headers::CONTENT_BASE, headers::SESSION].iter().any(|name| response.header(name).is_some())
}

/// Sends the input in pieces, and returns what comes back as another parser reads it. Nothing may outlive the connection.
fn answers(bytes: &[u8], access: Access, piece_len: usize) -> Vec<Message<Vec<u8>>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let received = runtime.block_on(async {
        let (server, mut received) = (MockServer::new(access), Vec::new());
        let (mut reader, mut writer) = tokio::io::split(server.connect(None).await);
        let send = async {
            for piece in bytes.chunks(piece_len) {
                let _ = writer.write_all(piece).await;
                tokio::task::yield_now().await;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
            writer.shutdown().await.unwrap();
        };
        tokio::join!(send, reader.read_to_end(&mut received)).1.unwrap();
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert!(server.subscribers.is_empty() && server.gate.connections() == 0 && server.stats.sessions.get() == 0);
        received
    });
    let mut rest = received.as_slice();
    let next_message = || {
        let (message, len) = (!rest.is_empty()).then(|| Message::parse(rest).unwrap())?;
        rest = &rest[len..];
        Some(message)
    };
    std::iter::from_fn(next_message).collect()
}
