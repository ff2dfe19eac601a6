//! Reads a raw H.264 or H.265 stream, which has start codes and no container.

use std::fs::File;
use std::io::Read;

use crate::base::error::Error;
use crate::base::limits::MAX_VIDEO_PACKET_BYTES;
use crate::capture::feed::unreadable;
use crate::capture::video::demuxer::{
    CodedPicture, ContainerInfo, Demuxed, Demuxer, PictureTiming, ReadResult, no_such_track,
};
use crate::capture::video::plan::VideoPlan;
use crate::media::frame::Pool;
use crate::media::video::{PictureAssembler, PictureParser, START_CODE, VideoCodec, nal_units};

const READ_CHUNK_BYTES: u64 = 1 << 20;

pub struct AnnexBReader {
    file: File,
    codec: VideoCodec,
    fps: Option<f64>,
    /// The bytes that have been read, of which those from `start` on have not been split into NAL units yet.
    bytes: Vec<u8>,
    start: usize,
    assembler: PictureAssembler,
    pictures: u64,
}

impl AnnexBReader {
    pub fn open(file: File, codec: VideoCodec, plan: &VideoPlan) -> ReadResult<Self> {
        if plan.keys.track_number() > 0 {
            return Err(no_such_track(plan.keys.track_number(), 1).into());
        }
        let assembler = PictureAssembler::default();
        let mut reader = Self { file, codec, fps: None, bytes: Vec::new(), start: 0, assembler, pictures: 0 };
        reader.read_more()?;
        // Only the parameter sets are of interest here, so it does not matter that these are several pictures.
        let mut parser = PictureParser::new(codec);
        let _ = parser.parse(&reader.bytes);
        reader.fps = parser.any_format().and_then(|format| format.fps);
        Ok(reader)
    }

    /// Returns false at the end of the file.
    fn read_more(&mut self) -> ReadResult<bool> {
        self.bytes.drain(..std::mem::take(&mut self.start));
        if self.bytes.len() + self.assembler.byte_len() > MAX_VIDEO_PACKET_BYTES {
            return Err(Error::failed(format!("a picture has more than {MAX_VIDEO_PACKET_BYTES} bytes")).into());
        }
        // Left to itself, the buffer would double past the limit.
        self.bytes.reserve_exact(READ_CHUNK_BYTES as usize);
        let read = self.file.by_ref().take(READ_CHUNK_BYTES).read_to_end(&mut self.bytes);
        Ok(read.map_err(|error| unreadable("it", &error))? > 0)
    }

    fn next_picture(&mut self) -> ReadResult<Option<Vec<u8>>> {
        loop {
            let rest = &self.bytes[self.start..];
            let next_start = memchr::memmem::find(rest.get(1..).unwrap_or_default(), &START_CODE).map(|at| at + 1);
            let len = match next_start {
                Some(len) => len,
                None if self.read_more()? => continue,
                None if self.bytes.is_empty() => return Ok(self.assembler.finish()),
                None => self.bytes.len(),
            };
            let nal = nal_units(&self.bytes[self.start..][..len]).next();
            self.start += len;
            if let Some(picture) = nal.and_then(|nal| self.assembler.push(self.codec, nal)) {
                return Ok(Some(picture));
            }
        }
    }
}

impl Demuxer for AnnexBReader {
    fn info(&self) -> ContainerInfo {
        ContainerInfo { fps: self.fps, timing: PictureTiming::None, ..ContainerInfo::default() }
    }

    fn next(&mut self, _: &Pool) -> ReadResult<Demuxed> {
        let Some(data) = self.next_picture()? else { return Ok(Demuxed::End) };
        self.pictures += 1;
        let time = self.pictures as f64 * self.info().frame_period();
        Ok(Demuxed::Picture(CodedPicture { codec: self.codec, data, time, is_hidden: false }))
    }
}
