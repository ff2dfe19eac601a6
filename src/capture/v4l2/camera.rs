//! Configures an open camera, and reads its frames as a `Source`. Any error ends the source, and the `Reconnecting`
//! around it opens the camera again.

use std::ops::Range;
use std::time::Instant;

use log::Level;

use super::clock::DriverClock;
use super::device::{CameraDevice, explain};
use super::format::{CameraEncoding, DriverFormat, narrow_to_8_bits};
use super::frozen::FreezeDetector;
use super::queue::BufferQueue;
use super::settings::CameraSettings;
use super::{controls, modes};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_MJPEG_FRAME_BYTES;
use crate::capture::once_logger::OnceLogger;
use crate::capture::{Capture, POLL_INTERVAL, Source, SourceInfo};
use crate::media::frame::{Frame, Pool, Size};
use crate::media::jpeg::{parse, split::Splitter};
use crate::media::packet::Packet;
use crate::os::v4l2::{IoMethod, PerPlane};

pub struct CameraSource {
    queue: BufferQueue,
    format: DriverFormat,
    encoding: CameraEncoding,
    /// The rate that the driver reports or, if it reports none, the one that was chosen.
    fps: Option<f64>,
    freeze_detector: Option<FreezeDetector>,
    splitter: Splitter,
    clock: DriverClock,
    /// This is taken when the first frame arrives, since only then is the I/O method known and logged.
    logger: Option<OnceLogger>,
}

impl CameraSource {
    /// Sets the format, the rate and the controls. Streaming starts with the first request for a frame.
    pub fn new(mut device: Box<dyn CameraDevice>, settings: &CameraSettings, logger: OnceLogger) -> Result<Self> {
        let offered = device.modes();
        let choice = modes::choose(&offered, settings, device.format().ok().map(|format| format.size))?;
        // Tegra's drivers read `sensor_mode` only when the format is set, and setting the format may reset the rate
        // and other controls. So everything is set twice.
        if settings.controls.iter().any(|(name, _)| name == "sensor_mode") {
            configure(device.as_mut(), choice, settings)?;
        }
        for warning in configure(device.as_mut(), choice, settings)? {
            logger.log(Level::Warn, warning);
        }

        let (format, fps) = (device.format().map_err(|error| explain("read the format", &error))?, device.rate());
        let encoding = format.fourcc.encoding().filter(|found| settings.format.is_none_or(|wanted| wanted == *found));
        let Some(encoding) = encoding.filter(|_| settings.size.is_none_or(|size| size == format.size)) else {
            let instead = format!("the driver chose {} {}", format.fourcc, format.size);
            return Err(modes::refusal(&offered, settings).about(instead));
        };
        Size::checked(format.size.width.into(), format.size.height.into()).map_err(|e| Error::failed(e.to_string()))?;
        if let Some((wanted, fps)) = settings.fps.zip(fps).filter(|(wanted, fps)| !modes::same_rate(*wanted, *fps)) {
            logger.log(Level::Warn, format!("fps={wanted} was asked for, but the driver gives {fps}"));
        }
        if let (Some(wanted), None) = (settings.fps, fps) {
            let remedy = "if it is not kept, try ctrl.frame_rate or ctrl.sensor_mode";
            logger.log(Level::Warn, format!("the driver does not confirm fps={wanted}; {remedy}"));
        }
        if let Some(fault) = format.field_fault() {
            let remedy = "use a progressive signal, or deinterlace it in a gst: input";
            logger.log(Level::Warn, format!("the driver gives interlaced video with {fault}; {remedy}"));
        }
        // JPEG frames use the driver's buffers, because they are small and are copied out in any case.
        let io = if encoding == CameraEncoding::Jpeg { Some(IoMethod::Mmap) } else { settings.io };
        Ok(Self {
            clock: DriverClock::of(&device.identity().driver),
            queue: BufferQueue::new(device, io, format.plane_ranges()),
            format,
            encoding,
            fps: fps.or(choice.fps),
            freeze_detector: settings.frozen_after().map(FreezeDetector::new),
            splitter: Splitter::new(MAX_MJPEG_FRAME_BYTES),
            logger: Some(logger),
        })
    }

    /// Logs the mode and the I/O method, the first time that it is called.
    fn announce(&mut self) {
        let Some(logger) = self.logger.take() else { return };
        let way = if self.queue.io() == IoMethod::Mmap { "one copy (mmap)" } else { "no copy (userptr)" };
        logger.log(Level::Info, format!("{}, {}, {way}", self.queue.device.identity().card, self.describe_mode()));
    }

    /// Dequeues one frame. If it is not `wanted`, it is only checked for damage and for a frozen picture.
    fn capture(&mut self, pool: &Pool, wanted: bool) -> Result<Capture> {
        let Some(filled) = self.queue.next(pool)? else { return Ok(Capture::Idle) };
        if filled.damaged {
            return Ok(Capture::Bad(Error::failed("the camera's driver marked it as damaged")));
        }
        let layout = self.encoding.as_stored(self.format.size).map(|stored| self.format.layout(stored, &filled.used));
        let layout = match layout.transpose() {
            Ok(layout) => layout,
            Err(error) => return Ok(Capture::Bad(error)),
        };
        self.announce();
        let captured = self.clock.timestamp(filled.time);

        let plane_ranges = self.queue.plane_ranges();
        let plane = |(index, (range, used)): (usize, (&Range<usize>, &Range<usize>))| {
            let memory = match &filled.buffer {
                Some(buffer) => &buffer[range.clone()],
                None => self.queue.device.mapped(filled.slot, index),
            };
            memory.get(used.start..used.end.min(memory.len()).min(range.len())).unwrap_or_default()
        };
        let planes: PerPlane<&[u8]> = plane_ranges.iter().zip(&filled.used).enumerate().map(plane).collect();
        if let Some(detector) = &mut self.freeze_detector
            && detector.is_frozen(&planes, Instant::now())
        {
            return Ok(Capture::Absent(Error::failed(format!(
                "the picture has been frozen for {} s; restart the camera, or set frozen_after=off if it may stand still",
                detector.seconds()
            ))));
        }
        if !wanted {
            return Ok(Capture::Skipped);
        }
        let Some(layout) = layout else {
            let mut jpeg = extract_jpeg(&mut self.splitter, planes.first().copied().unwrap_or_default());
            jpeg.iter_mut().for_each(|packet| packet.captured = captured);
            return Ok(jpeg.map_or_else(Capture::Bad, Capture::Packet));
        };
        let mut copy = None;
        if filled.buffer.is_none() {
            copy = pool.take(self.queue.buffer_len(), POLL_INTERVAL)?;
            if let Some(buffer) = &mut copy {
                for ((bytes, range), used) in planes.iter().zip(plane_ranges).zip(&filled.used) {
                    buffer[range.start + used.start.min(range.len())..][..bytes.len()].copy_from_slice(bytes);
                }
            }
        }
        drop(planes);
        let Some(buffer) = filled.buffer.or(copy) else { return Ok(Capture::Idle) };
        let mut frame = Frame { captured, ..Frame::new(layout, buffer) };
        if self.encoding == CameraEncoding::Grey16 {
            narrow_to_8_bits(&mut frame);
        }
        Ok(Capture::Raw(frame))
    }

    fn describe_mode(&self) -> String {
        let rate = self.fps.map(|fps| format!(" at {fps} fps")).unwrap_or_default();
        format!("{} {}{rate}", self.format.fourcc, self.format.size)
    }
}

/// Sets the format, the rate and the controls. Returns a warning for each control that could not be set.
fn configure(
    device: &mut dyn CameraDevice,
    choice: modes::ModeChoice,
    settings: &CameraSettings,
) -> Result<Vec<String>> {
    device.set_format(choice.fourcc, choice.size).map_err(|error| explain("set the format", &error))?;
    // Many drivers have one rate and refuse the request, so the caller reads the rate back instead.
    let _ = choice.fps.map(|fps| device.set_rate(fps));
    Ok(controls::apply(device, choice, &settings.controls))
}

/// Returns the first JPEG in a buffer, without the padding and junk around it.
fn extract_jpeg(splitter: &mut Splitter, bytes: &[u8]) -> Result<Packet> {
    splitter.reset();
    splitter.push(bytes);
    splitter.end();
    let jpeg = splitter.pop().unwrap_or_else(|| Err(Error::failed("the camera sent a frame with no JPEG in it")))?;
    parse::header(&jpeg)?;
    Ok(jpeg)
}

impl Source for CameraSource {
    fn info(&self) -> SourceInfo {
        SourceInfo { live: true, fps: self.fps, ..SourceInfo::default() }
    }

    fn next(&mut self, pool: &Pool) -> Result<Capture> {
        self.capture(pool, true)
    }

    fn skip(&mut self, pool: &Pool) -> Result<Capture> {
        self.capture(pool, false)
    }

    fn describe_wait(&self) -> String {
        format!(
            "it has started in {}; try a smaller size or another format, and check its cable and power",
            self.describe_mode()
        )
    }
}
