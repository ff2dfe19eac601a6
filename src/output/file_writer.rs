//! Writes one view's bytes to its file, pipe or sequence of files, and rides out a disk's failures in a service.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::file::{OutputFile, Parts, explain, replace};
use super::paths::resolve;
use super::storage::{DiskHealth, OutputFolder, StorageKeys};
use super::target::Target;
use super::{FrameInfo, Run};
use crate::base::error::{Error, Result};
use crate::os;
use crate::os::fs::is_special;

/// After a failure, the disk is left alone for this long.
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub struct FileWriter {
    /// Standard output has no storage to manage.
    storage: Option<OutputFolder>,
    stream: Option<OutputFile>,
    /// The path of the file, once it has been created. Opening it again must not empty it.
    created: Option<PathBuf>,
    health: Arc<DiskHealth>,
    /// A failure is reported and the write is tried again later, instead of ending the run.
    retries: bool,
    failed_at: Option<Instant>,
}

impl FileWriter {
    pub fn new(target: &Target, view: &str, keys: &StorageKeys, run: &Run) -> Result<Self> {
        let (storage, stream) = match target {
            Target::Files(template) => (Some(OutputFolder::new(template, view, keys, run)?), None),
            Target::Stdout => (None, Some(OutputFile::stdout()?)),
            Target::Rtsp(address) => return Err(Error::invalid(format!("{address} is not a file; name one"))),
        };
        let retries = run.endless && storage.as_ref().is_some_and(OutputFolder::is_on_disk);
        Ok(Self { storage, stream, created: None, health: run.health.clone(), retries, failed_at: None })
    }

    pub fn health(&self) -> &DiskHealth {
        &self.health
    }

    pub fn is_sequence(&self) -> bool {
        self.storage.as_ref().is_some_and(|storage| storage.template.is_sequence())
    }

    /// Appends to one file, which the first call creates or empties, and which starts with `header`.
    /// Returns whether the bytes were written.
    pub fn append(&mut self, header: &[u8], parts: &[&[u8]], frame: &FrameInfo) -> Result<bool> {
        self.attempt(|this| this.try_append(header, parts, frame))
    }

    /// Makes a file that appears whole or not at all. Pipes and devices are written instead.
    pub fn publish(&mut self, bytes: &[u8], frame: &FrameInfo) -> Result<()> {
        self.attempt(|this| this.try_publish(bytes, frame)).map(drop)
    }

    /// Syncs the file, which shows the errors that a file system holds back until then. Returns whether that worked.
    pub fn sync(&mut self) -> Result<bool> {
        let Some(stream) = self.stream.as_ref().filter(|stream| stream.whole_len.is_some()) else { return Ok(true) };
        self.health.set_busy(self.retries);
        let synced = stream.file.sync_data().map_err(|error| explain(&stream.name, &error));
        self.handle_result(synced)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.sync().map(drop)
    }

    /// Marks an output that ends while the run goes on, so that neither its metrics nor its reader wait for more.
    pub fn end_early(&self) {
        self.health.ended();
        if self.storage.is_none()
            && let Err(error) = os::pipe::end_stdout()
        {
            log::warn!("cannot close standard output: {error}; its reader waits until warpline exits");
        }
    }

    /// Closes the file. The next write starts the next file of a sequence, or appends to a file with a fixed name.
    pub fn close(&mut self) {
        let Some(storage) = &mut self.storage else { return };
        let is_empty = self.stream.take().is_some_and(|stream| stream.whole_len == Some(0));
        if let Some(path) = self.created.take_if(|_| storage.template.is_sequence()).filter(|_| is_empty) {
            let _ = fs::remove_file(path);
        }
        storage.end();
    }

    fn attempt(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<bool> {
        let is_written = self.failed_at.is_none_or(|at| at.elapsed() >= RETRY_DELAY) && {
            self.health.set_busy(self.retries);
            let written = write(self);
            self.handle_result(written)?
        };
        if is_written {
            self.health.succeeded()
        } else {
            self.health.lost(1)
        }
        Ok(is_written)
    }

    fn handle_result(&mut self, result: Result<()>) -> Result<bool> {
        self.health.set_busy(false);
        let Err(error) = result else { return Ok(true) };
        if !self.retries {
            return Err(error);
        }
        self.close();
        self.health.failed(&error);
        self.failed_at = Some(Instant::now());
        Ok(false)
    }

    fn try_append(&mut self, header: &[u8], parts: &[&[u8]], frame: &FrameInfo) -> Result<()> {
        let len = |parts: &[&[u8]]| parts.iter().map(|part| part.len() as u64).sum();
        let with_header: Parts<&[u8]> = [header].into_iter().chain(parts.iter().copied()).collect();
        if let Some(storage) = &mut self.storage {
            let is_moved = storage.prepare(len(&with_header))?;
            match &self.stream {
                Some(stream) if is_moved || (self.retries && stream.is_deleted()) => {
                    return Err(explain(&stream.name, &io::Error::other("it has vanished")));
                }
                Some(_) => {}
                None => {
                    let (path, mut options) = (storage.begin(frame, &with_header)?, File::options());
                    match self.created {
                        // Windows cannot truncate a file that is open for appending.
                        Some(_) => options.write(true).append(!os::IS_WINDOWS).create(true),
                        None if storage.never_overwrites() => options.write(true).create_new(true),
                        None => options.write(true).create(true).truncate(true),
                    };
                    self.stream = Some(OutputFile::open(&path, &options)?);
                    // Syncing the folder keeps the name through a power cut. Not every file system can do it.
                    let _ = os::fs::sync_folder(&Path::new(".").join(&path).with_file_name(""));
                    self.created = Some(path);
                }
            }
        }
        let Some(stream) = &mut self.stream else { return Ok(()) };
        let parts = if stream.is_empty { &with_header[..] } else { parts };
        stream.append(parts)?;
        self.storage.iter().for_each(|storage| storage.wrote(len(parts)));
        Ok(())
    }

    fn try_publish(&mut self, bytes: &[u8], frame: &FrameInfo) -> Result<()> {
        let (Some(storage), None) = (&mut self.storage, &self.stream) else {
            return self.try_append(&[], &[bytes], frame);
        };
        storage.prepare(bytes.len() as u64)?;
        let path = storage.begin(frame, &[bytes])?;
        match (is_special(&path), storage.template.is_sequence()) {
            (true, true) => OutputFile::create(&path)?.append(&[bytes]),
            (true, false) => return self.try_append(&[], &[bytes], frame),
            (false, true) => {
                replace(&path, bytes, &storage.temp_name_base()).map_err(|error| explain(path.display(), &error))
            }
            // A link that the user named stays a link.
            (false, false) => {
                let target = resolve(&path);
                replace(&target, bytes, &target).map_err(|error| explain(path.display(), &error))
            }
        }?;
        storage.wrote(bytes.len() as u64);
        storage.end();
        Ok(())
    }
}
