//! Clients that play one view of a running service, and count its pictures without decoding them.

use std::future::poll_fn;
use std::io::BufRead;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_core::Stream;
use retina::client::{PacketItem, PlayOptions, Session, SessionOptions, SetupOptions};

use super::running::{RunningService, unreachable};
use crate::base::error::Result;
use crate::base::sync::spawn;
use crate::diagnose::client;

/// Plays a view over RTSP if the service serves that, and otherwise as MJPEG. Returns a live count of its pictures.
pub fn start(service: &RunningService, view: String) -> Result<Arc<AtomicU64>> {
    let count = Arc::new(AtomicU64::new(0));
    let counted = count.clone();
    if let Some(address) = service.rtsp {
        spawn("viewer", move || {
            if let Err(error) = play_rtsp(address, &view, &counted) {
                log::warn!("the viewer of {view} has stopped: {error}");
            }
        })?;
    } else {
        let stream =
            client::send(service.http, &format!("/views/{view}/stream"), None, service.timeout).map_err(unreachable)?;
        spawn("viewer", move || {
            let parts = stream.split(b'\n').map_while(Result::ok).filter(|line| line.starts_with(b"X-Timestamp: "));
            parts.for_each(|_| _ = counted.fetch_add(1, Ordering::Relaxed));
        })?;
    }
    Ok(count)
}

fn play_rtsp(address: SocketAddr, view: &str, count: &AtomicU64) -> Result<(), Box<dyn std::error::Error>> {
    let url = url::Url::parse(&format!("rtsp://{address}/{view}"))?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut described = Session::describe(url, SessionOptions::default()).await?;
        described.setup(0, SetupOptions::default()).await?;
        let mut playing = described.play(PlayOptions::default()).await?;
        while let Some(item) = poll_fn(|context| Pin::new(&mut playing).poll_next(context)).await {
            // The marker bit is set on the last packet of each picture (RFC 6184, section 5.1).
            if matches!(item?, PacketItem::Rtp(packet) if packet.mark()) {
                count.fetch_add(1, Ordering::Relaxed);
            }
        }
        Ok(())
    })
}
