//! Sends a session's pictures, sound and sender reports, from PLAY until PAUSE or the end.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::feed::Feed;
use super::reports::ReportSchedule;
use super::stats::RtspStats;
use super::track::Track;
use super::udp::PacketPacer;
use super::uri::{SOUND, VIDEO};
use crate::base::sync::lock;
use crate::media::audio::{AudioBus, AudioCodecs, AudioPacket};
use crate::media::h264::rtp::{Fragment, fragments, random_name};
use crate::media::h264::{AccessUnit, FrameMeta};
use crate::pipeline::{Event, SoundCursor};

/// A picture is packed this many packets at a time, so a stalled reader holds no copy of it. It is also UDP's burst.
const BATCH_PACKETS: usize = 16;
/// Sound waits no longer than this for the next picture.
const MAX_SOUND_WAIT: Duration = Duration::from_millis(100);
/// The losses of a reader that takes nothing reach the metrics this often.
const LOSS_COUNT_INTERVAL: Duration = Duration::from_secs(1);

pub type Tracks = [Option<Arc<Track>>; 2];

/// What a session keeps through a pause.
pub struct PlayHistory {
    /// The name that the session's sender reports share, which tells a client to synchronise their tracks.
    pub name: String,
    /// The first picture that has been sent, and the latest.
    sent: Mutex<Option<(FrameMeta, FrameMeta)>>,
}

impl PlayHistory {
    pub fn new() -> Self {
        Self { name: random_name(), sent: Mutex::default() }
    }

    pub fn latest(&self) -> Option<FrameMeta> {
        lock(&self.sent).map(|(_, latest)| latest)
    }

    fn advance_to(&self, picture: FrameMeta) {
        lock(&self.sent).get_or_insert((picture, picture)).1 = picture;
    }
}

pub struct Player {
    feed: Feed,
    tracks: Tracks,
    history: Arc<PlayHistory>,
    stats: Arc<RtspStats>,
    sound: Option<SoundCursor>,
    /// After a short pause, the feed begins with pictures that the client has had. This is the time of the last of them.
    resumes_after: Option<Duration>,
}

impl Player {
    pub fn new(
        feed: Feed,
        tracks: Tracks,
        history: Arc<PlayHistory>,
        bus: &Arc<AudioBus>,
        stats: Arc<RtspStats>,
    ) -> Self {
        let (first, last) = (feed.first.meta, history.latest());
        let resumes_after =
            last.filter(|last| last.captured.monotonic >= first.captured.monotonic).map(|last| last.time);
        if resumes_after.is_none() {
            // After a pause the encoder may be a new one with another clock, and the RTP clock must run on.
            if let Some(last) = last {
                let due = last.time + (first.captured.monotonic - last.captured.monotonic);
                let shift = due.as_secs_f64() - first.time.as_secs_f64();
                tracks.iter().flatten().for_each(|track| track.packetizer().shift_clock(shift));
            }
            history.advance_to(first);
        }
        let sound = tracks[SOUND].is_some().then(|| SoundCursor::new(bus, AudioCodecs::AacAndG711, false));
        stats.readers.inc();
        Self { feed, tracks, history, stats, sound, resumes_after }
    }

    /// Returns the values of the `Range` and `RTP-Info` headers, which tell where playing starts. ONVIF asks for the
    /// range as a date, but ffmpeg reads only `npt`, and the first sender report gives the date at once.
    pub fn start_headers(&self) -> [String; 2] {
        let (start, latest) = lock(&self.history.sent).unwrap_or((self.feed.first.meta, self.feed.first.meta));
        let describe = |track: &Arc<Track>| {
            let (sequence, timestamp) = track.packetizer().position(latest.time);
            format!("url={};seq={sequence};rtptime={timestamp}", track.uri)
        };
        let played = (latest.captured.monotonic - start.captured.monotonic).as_secs_f64();
        [format!("npt={played:.3}-"), self.tracks.iter().flatten().map(describe).collect::<Vec<_>>().join(",")]
    }

    /// Plays until the stream's view is removed or the run ends.
    pub async fn play(mut self) {
        let mut sound = self.sound.take();
        let count_losses = async {
            loop {
                sleep(LOSS_COUNT_INTERVAL).await;
                self.count_losses();
            }
        };
        tokio::select! {
            () = self.send_stream(&mut sound) => {}
            () = count_losses => {}
        }
    }

    async fn send_stream(&self, sound: &mut Option<SoundCursor>) {
        let Some(mut unit) = self.first_picture().await else { return };
        let (mut pacer, mut reports) = (PacketPacer::new(), ReportSchedule::default());
        loop {
            if reports.is_due(&unit.meta) {
                self.send_reports(&unit.meta).await;
            }
            self.send_sound(sound.iter_mut().flat_map(|sound| sound.advance_to(&unit.meta)).collect()).await;
            self.history.advance_to(unit.meta);
            self.send_picture(&unit, &mut pacer).await;
            let Some(next) = self.next_picture(sound.as_ref()).await else { return };
            unit = next;
        }
    }

    /// Returns the first keyframe that the client has not had yet.
    async fn first_picture(&self) -> Option<Arc<AccessUnit>> {
        let mut unit = self.feed.first.clone();
        while self.resumes_after.is_some_and(|sent| unit.meta.time <= sent || !unit.is_key) {
            self.feed.subscription.request_keyframe();
            unit = self.next_picture(None).await?;
        }
        Some(unit)
    }

    /// Waits for a picture, and keeps the sound flowing meanwhile. A failed encoder is started again, so it ends nothing.
    async fn next_picture(&self, sound: Option<&SoundCursor>) -> Option<Arc<AccessUnit>> {
        loop {
            match timeout(MAX_SOUND_WAIT, self.feed.subscription.next()).await {
                Ok(Event::Item(unit)) => return Some(unit),
                Ok(Event::End) => return None,
                Ok(Event::Failed(_)) => {}
                Err(_) => self.send_sound(sound.into_iter().flat_map(SoundCursor::until_now).collect()).await,
            }
        }
    }

    async fn send_picture(&self, unit: &AccessUnit, pacer: &mut PacketPacer) {
        let Some(track) = &self.tracks[VIDEO] else { return };
        pacer.note_picture(unit.byte_len(), unit.meta.fps);
        let fragments: Vec<Fragment> = fragments(unit).collect();
        for batch in fragments.chunks(BATCH_PACKETS) {
            if track.udp().is_some() {
                pacer.wait(batch.iter().map(Fragment::byte_len).sum()).await;
            }
            track.send(&self.stats, |packetizer, out| packetizer.write_fragments(unit.meta.time, batch, out)).await;
        }
        self.stats.sent_pictures.inc();
    }

    async fn send_sound(&self, mut packets: Vec<AudioPacket>) {
        let Some(track) = &self.tracks[SOUND] else { return };
        packets.retain(|packet| Some(packet.format) == track.sound);
        for batch in packets.chunks(BATCH_PACKETS) {
            track
                .send(&self.stats, |packetizer, out| batch.iter().for_each(|one| packetizer.write_sound(one, out)))
                .await;
        }
    }

    async fn send_reports(&self, picture: &FrameMeta) {
        for track in self.tracks.iter().flatten() {
            let name = &self.history.name;
            track.send(&self.stats, |packetizer, out| packetizer.write_sender_report(picture, name, out)).await;
        }
    }

    fn count_losses(&self) {
        self.stats.lost_pictures.inc_by(self.feed.subscription.take_losses());
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        self.count_losses();
        self.stats.readers.dec();
    }
}
