//! The journal: a list on disk of the files that an output has written for a view, oldest first, with their ages.
//!
//! Retention deletes only files that the journal lists, so it never touches anything else in the folder.

mod lines;
mod load;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use timeline::Moment;

use self::lines::{FIRST_LINE, JournalEntry, file_line, line};
use self::load::Loaded;
use self::timeline::Timeline;
use super::clock::Clocks;
use crate::os;
use crate::output::hash::hash;

/// A hash of this many bytes from a file's start tells it from another file of the same name.
const HEAD_BYTES: usize = 4096;
/// The journal is flushed to the disk at most this often.
const SYNC_PERIOD: Duration = Duration::from_secs(1);
const MAX_FILES: usize = 1 << 22;
/// The journal is rewritten when it has this many lines more than two for each file.
const SPARE_LINES: usize = 1000;
/// While no file is written, the journal's clock is saved after this many milliseconds, so a power cut loses no more
/// time than that.
const CHECKPOINT_PERIOD: i64 = 60_000;
/// Two clocks that differ by fewer milliseconds than this agree.
const CLOCK_TOLERANCE: i64 = 2000;

pub struct Journal {
    path: PathBuf,
    file: File,
    entries: VecDeque<JournalEntry>,
    /// The files that are due for deletion, but that another program has open. Only Windows refuses to delete those.
    in_use: Vec<JournalEntry>,
    max_files: usize,
    /// This is set once the warning about a full list has been logged.
    was_full: bool,
    /// The number of lines in the file, including those that are out of date.
    lines: usize,
    /// The total size of the listed files.
    bytes: u64,
    timeline: Timeline,
    /// The system's clocks at the last call of `observe`.
    clocks: Clocks,
    /// The journal's clock when it was opened, by which time the files of earlier runs had ended.
    opened: i64,
    /// The usual length of a file in milliseconds, which is 0 for pictures.
    segment: i64,
    /// The journal's clock and its date offset in the last checkpoint. This is `None` until this run has written one.
    saved: Option<(i64, Option<i64>)>,
    synced: Option<Instant>,
    /// This is true while the newest file is being written, which keeps it from being deleted.
    pub is_writing: bool,
}

impl Journal {
    /// Opens or creates a journal. One that is damaged or of an unknown version is renamed and left aside.
    pub fn open(path: &Path, segment: Option<Duration>, clocks: Clocks) -> io::Result<Self> {
        let mut text = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            text => text?,
        };
        let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
        if !text.is_empty() && first_line.trim_ascii() != FIRST_LINE.as_bytes() {
            fs::rename(path, path.with_extension("aside"))?;
            log::warn!("{} is damaged or of a newer version, and is set aside; its files stay", path.display());
            text.clear();
        }
        let mut file = File::options().append(true).create(true).open(path)?;
        if text.is_empty() {
            file.write_all(FIRST_LINE.as_bytes())?;
        }
        let Loaded { entries, timeline, lines } = load::load(&text, path, &clocks);
        Ok(Self {
            path: path.to_owned(),
            file,
            bytes: entries.iter().map(|entry| entry.len).sum(),
            entries,
            in_use: Vec::new(),
            max_files: MAX_FILES,
            was_full: false,
            lines,
            opened: timeline.now(),
            timeline,
            clocks,
            segment: segment.map_or(0, |length| length.as_millis() as i64),
            saved: None,
            synced: None,
            is_writing: false,
        })
    }

    /// Sets the time that all other methods go by.
    pub fn observe(&mut self, clocks: Clocks) {
        self.timeline.observe(&clocks);
        self.clocks = clocks;
    }

    /// Appends a checkpoint of the clock, unless a recent one already tells the next run nearly as much.
    pub fn save_clock(&mut self) -> io::Result<()> {
        let (now, offset) = (self.timeline.now(), self.timeline.date_offset());
        let is_recent = |(at, saved_offset): (i64, Option<i64>)| {
            now - at < CHECKPOINT_PERIOD && offset <= saved_offset.map(|saved| saved + CLOCK_TOLERANCE)
        };
        if let Some(checkpoint) = self.timeline.present().filter(|_| !self.saved.is_some_and(is_recent)) {
            self.append(&line(&checkpoint)?)?;
            self.saved = Some((now, offset));
        }
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Returns true if the list has reached its capacity. It is held in memory, so it cannot grow for ever.
    pub fn is_full(&self) -> bool {
        self.entries.len() >= self.max_files
    }

    pub fn deletable_files(&self) -> usize {
        self.entries.len().saturating_sub(usize::from(self.is_writing))
    }

    pub fn deletable_bytes(&self) -> u64 {
        self.bytes - self.entries.back().filter(|_| self.is_writing).map_or(0, |newest| newest.len)
    }

    fn oldest(&self) -> Option<&JournalEntry> {
        self.entries.front().filter(|_| self.deletable_files() > 0)
    }

    /// Returns when the oldest file that may be deleted was begun.
    pub fn oldest_start(&self) -> Option<Moment> {
        self.oldest().map(|oldest| self.timeline.moment(oldest.at))
    }

    /// Returns the time that has certainly passed since the last picture of the oldest file that may be deleted.
    pub fn oldest_age(&self) -> Option<Duration> {
        let oldest = self.oldest()?;
        let age = oldest.end.map(|end| self.timeline.age(end)).unwrap_or_else(|| {
            // A file whose end is not on record had ended when the next began, and lasted one segment at most.
            let next = self.entries.get(1).map_or(self.opened, |next| next.at.min(self.opened));
            self.timeline.age(next).max(self.timeline.age(oldest.at) - self.segment)
        });
        Some(Duration::from_millis(age.max(0) as u64))
    }

    /// Returns true if, by the system's clock, one of the `count` oldest files is from the future or older than
    /// `max_age`.
    pub fn clock_disagrees(&self, max_age: Duration, count: usize) -> bool {
        self.entries.iter().take(count.min(self.deletable_files())).any(|entry| {
            let length = entry.end.map_or(self.segment, |end| end - entry.at);
            !(-CLOCK_TOLERANCE..=max_age.as_millis() as i64 + length + CLOCK_TOLERANCE)
                .contains(&(self.clocks.wall - entry.wall))
        })
    }

    pub fn is_deleted(&self) -> bool {
        os::fs::is_deleted(&self.file).unwrap_or(true)
    }

    /// Lists a file before it is created, so that a crash leaves none unlisted. The file will start with `parts`.
    pub fn add(&mut self, name: &Path, parts: &[&[u8]]) -> io::Result<()> {
        let head: Vec<u8> = parts.iter().flat_map(|part| part.iter().copied()).take(HEAD_BYTES).collect();
        let (at, wall) = (self.timeline.now(), self.clocks.wall);
        let entry =
            JournalEntry { name: name.to_owned(), at, wall, head: head.len(), hash: hash(&head), end: None, len: 0 };
        self.save_clock()?;
        self.append(&file_line(&entry, self.clocks.boot)?)?;
        if self.synced.is_none_or(|at| at.elapsed() >= SYNC_PERIOD) {
            self.file.sync_data()?;
            self.synced = Some(Instant::now());
        }
        self.forget_replaced(name);
        self.in_use.retain(|entry| delete(&self.path, entry).is_err_and(|error| os::fs::is_in_use(&error)));
        self.entries.push_back(entry);
        if self.is_full() && !std::mem::replace(&mut self.was_full, true) {
            let (path, max_files) = (self.path.display(), self.max_files);
            log::warn!("{path} lists {max_files} files, so the oldest now go early; record .mp4, or lower fps=");
        }
        self.is_writing = true;
        Ok(())
    }

    /// Drops an earlier run's entry for a name. A second run of a finite input replaces the first one's files, which
    /// must not pass on their ages.
    fn forget_replaced(&mut self, name: &Path) {
        let mut earlier = self.entries.iter().take_while(|entry| entry.at <= self.opened).peekable();
        if earlier.peek().is_some()
            && self.path.with_file_name(name).exists()
            && let Some(place) = earlier.position(|entry| entry.name == name)
        {
            self.bytes -= self.entries.remove(place).map_or(0, |entry| entry.len);
        }
    }

    pub fn grow(&mut self, bytes: u64) {
        if let Some(newest) = self.entries.back_mut().filter(|_| self.is_writing) {
            newest.len += bytes;
            self.bytes += bytes;
        }
    }

    /// Records that the newest file is complete, or drops it from the list if nothing was written to it.
    pub fn close(&mut self) {
        if !std::mem::take(&mut self.is_writing) || self.entries.pop_back_if(|newest| newest.len == 0).is_some() {
            return;
        }
        let Some(newest) = self.entries.back_mut() else { return };
        newest.end = Some(self.timeline.now());
        if self.segment > 0 {
            // If the disk is full, the next run goes by the segment's length instead.
            let _ = file_line(newest, self.clocks.boot).and_then(|line| self.append(&line));
        }
    }

    /// Takes the oldest file off the list, and deletes it if it is still ours. Returns its size if it was deleted.
    pub fn delete_oldest(&mut self) -> io::Result<Option<u64>> {
        let Some(entry) = self.entries.pop_front() else { return Ok(None) };
        self.bytes -= entry.len;
        match delete(&self.path, &entry) {
            Ok(is_deleted) => Ok(is_deleted.then_some(entry.len)),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => Ok(None),
            Err(error) if os::fs::is_in_use(&error) => {
                let path = self.path.with_file_name(&entry.name);
                log::warn!("another program has {} open, so it stays until that has closed it", path.display());
                self.in_use.push(entry);
                Ok(None)
            }
            Err(error) => {
                // These errors are the system's and may pass, so the file stays listed. After any other error
                // it is dropped from the list, so that one bad file does not block the rest.
                if os::fs::is_transient(&error) {
                    self.bytes += entry.len;
                    self.entries.push_front(entry);
                }
                Err(error)
            }
        }
    }

    fn append(&mut self, line: &str) -> io::Result<()> {
        if self.lines > 2 * self.entries.len() + SPARE_LINES && self.in_use.is_empty() {
            // The rewrite may fail on a full disk. The longer journal is still valid, so it can wait.
            let _ = self.rewrite();
            self.lines = self.entries.len();
        }
        self.lines += 1;
        self.file.write_all(line.as_bytes())
    }

    /// Replaces the journal atomically with one that has no outdated lines.
    fn rewrite(&mut self) -> io::Result<()> {
        self.timeline.forget_before(self.entries.front().map_or(self.timeline.now(), |oldest| oldest.at));
        let temp_path = self.path.with_extension("tmp");
        let file = File::create(&temp_path)?;
        self.write_to(BufWriter::new(&file))
            .and_then(|()| file.sync_data())
            .inspect_err(|_| drop(fs::remove_file(&temp_path)))?;
        // The old journal is closed first, because Windows may refuse to replace an open file.
        self.file = file;
        os::fs::rename(&temp_path, &self.path).or_else(|error| {
            let _ = fs::remove_file(&temp_path);
            self.file = File::options().append(true).open(&self.path)?;
            Err(error)
        })
    }

    /// Writes each boot's checkpoint, and then its files.
    fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        out.write_all(FIRST_LINE.as_bytes())?;
        let (mut boots, mut entries) = (self.timeline.starts().peekable(), self.entries.iter().peekable());
        while let Some(start) = boots.next() {
            out.write_all(line(&start)?.as_bytes())?;
            while let Some(entry) = entries.next_if(|entry| boots.peek().is_none_or(|next| entry.at < next.at)) {
                out.write_all(file_line(entry, &start.boot)?.as_bytes())?;
            }
        }
        self.timeline.present().iter().try_for_each(|present| out.write_all(line(present)?.as_bytes()))?;
        out.flush()
    }
}

/// Deletes a file of the journal at `journal` if it is still ours, and returns whether it did.
fn delete(journal: &Path, entry: &JournalEntry) -> io::Result<bool> {
    let path = journal.with_file_name(&entry.name);
    if !is_ours(&path, entry)? {
        return Ok(false);
    }
    fs::remove_file(&path)?;
    // The folders between the journal and the file have `{n}` or `{time}` in their names, so they are ours.
    // Those that have become empty are removed.
    let _ = path.ancestors().take(entry.name.components().count()).skip(1).try_for_each(fs::remove_dir);
    Ok(true)
}

/// Returns true if the file at `path` is still the one that the entry describes.
fn is_ours(path: &Path, entry: &JournalEntry) -> io::Result<bool> {
    let metadata = path.symlink_metadata()?;
    // A power cut leaves the last files empty, so an empty file counts as ours.
    if !metadata.is_file() || metadata.len() == 0 {
        return Ok(metadata.is_file());
    }
    let mut head = vec![0; entry.head.min(HEAD_BYTES)];
    File::open(path)?.read_exact(&mut head)?;
    Ok(hash(&head) == entry.hash)
}
