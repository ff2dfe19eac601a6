//! The RTSP server with made-up pictures and connections in memory, for tests and for the fuzzer.
#![allow(clippy::unwrap_used, reason = "only tests use this")]

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::DuplexStream;

use super::context::RtspContext;
use super::control::Endpoints;
use super::feed::Feeds;
use super::stats::RtspStats;
use crate::base::spec::Spec;
use crate::media::audio::{AudioCodec, AudioFormat};
use crate::media::frame::Size;
use crate::media::h264::{AccessUnit, FrameMeta};
use crate::optics::calibration::LensSpec;
use crate::optics::view::{Mount, View};
use crate::pipeline::{Policy, Scene, SharedState, Subject, Subscribers};
use crate::server::access::Gate;
use crate::settings::Access;

/// A connection holds this many bytes that its client has not read.
const SOCKET_BYTES: usize = 8192;

/// Serves the view `door`, which has a sub-stream, and the view `yard`, both with sound.
pub struct MockServer {
    pub gate: Arc<Gate>,
    pub stats: Arc<RtspStats>,
    /// Everybody who holds an encoder. Each has been given one keyframe.
    pub subscribers: Arc<Subscribers<Arc<AccessUnit>>>,
    #[cfg_attr(fuzzing, allow(dead_code, reason = "only the tests change the sound"))]
    pub pipeline: Arc<SharedState>,
    context: Arc<RtspContext>,
}

impl MockServer {
    pub fn new(access: Access) -> Self {
        let (mount, lens) = (Mount::default(), LensSpec::parse("equidistant").unwrap());
        let view = |spec| View::from_spec(Spec::parse(spec).unwrap(), mount, 0).unwrap();
        let views = vec![view("name=door,sub=32x32"), view("name=yard")];
        let pipeline = Arc::new(SharedState::new(Scene { lens, mount, views, masks: Vec::new(), quality: 85 }, None));
        pipeline.sound.set_format(AudioFormat::g711(AudioCodec::ALaw, 8000, 1));
        let (gate, stats, subscribers) =
            (Gate::new(access), Arc::<RtspStats>::default(), Arc::new(Subscribers::default()));
        let list = Arc::clone(&subscribers);
        let subscribe = Box::new(move |_: &Subject| {
            let subscription = list.subscribe_video(Policy::FromKeyframe { max_lag: Duration::from_secs(2) });
            subscription.replay(keyframe(Duration::ZERO, 2000));
            Ok(subscription)
        });
        let context = RtspContext::new(gate.clone(), Feeds { pipeline: pipeline.clone(), subscribe }, stats.clone());
        Self { gate, stats, subscribers, pipeline, context }
    }

    /// Opens a connection, and returns the client's end. It can set up UDP only with `loopback_host`, which is the last
    /// byte of its address.
    pub async fn connect(&self, loopback_host: Option<u8>) -> DuplexStream {
        let ((client, served), server) = (tokio::io::duplex(SOCKET_BYTES), self.context.clone());
        let address = |host| SocketAddr::from(([127, 0, 0, host], 554));
        let endpoints = loopback_host.map(|host| Endpoints::new(address(1), address(host)));
        let connection = self.gate.admit(Ipv4Addr::LOCALHOST.into()).await.unwrap();
        tokio::spawn(async move { super::connection::serve(&server, served, connection, endpoints).await });
        client
    }
}

/// Makes up a keyframe whose slice has this many bytes.
pub fn keyframe(time: Duration, bytes: usize) -> Arc<AccessUnit> {
    let nals = vec![vec![0x67, 0x42, 0, 0x1e].into(), vec![0x68, 1].into(), vec![0x65; bytes].into()];
    Arc::new(AccessUnit { nals, is_key: true, meta: FrameMeta::generated(time, Size::new(32, 32), 30.0) })
}
