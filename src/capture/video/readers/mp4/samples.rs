//! Lists a track's samples, from the tables of a whole file or from a fragment (ISO 14496-12, 8.6 to 8.8).

use std::iter::{repeat, repeat_n};

use mp4_atom::{Moof, Stbl, StszSamples, Trex};

/// No file has more samples in one track than this, which is three days at 60 frames a second.
const MAX_SAMPLES: u64 = 1 << 24;

/// Where one picture or one packet of sound lies, and when it is due, in its track's ticks.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub offset: u64,
    pub len: u32,
    /// The number of the sample's description, from 1.
    pub description: u32,
    pub presentation_time: i64,
}

/// Returns whether a file could hold this many samples. A damaged count must not use up the memory.
fn is_plausible(count: u64, file_len: u64) -> bool {
    count <= file_len.min(MAX_SAMPLES)
}

/// Expands a track's tables, and returns its samples with the time at which they end. Returns `None` if the tables
/// disagree.
pub fn table_samples(tables: &Stbl, file_len: u64) -> Option<(Vec<Sample>, i64)> {
    let mut sizes: Box<dyn ExactSizeIterator<Item = u32>> = match &tables.stsz.samples {
        StszSamples::Identical { count, size } => Box::new(repeat_n(*size, *count as usize)),
        StszSamples::Different { sizes } => Box::new(sizes.iter().copied()),
    };
    let count = Some(sizes.len()).filter(|count| is_plausible(*count as u64, file_len))?;
    let mut durations =
        tables.stts.entries.iter().flat_map(|run| repeat_n(run.sample_delta, run.sample_count as usize));
    // Writers put negative offsets into the unsigned version of the table too.
    let delays = tables.ctts.iter().flat_map(|table| &table.entries);
    let mut delays =
        delays.flat_map(|run| repeat_n(run.sample_offset as i32, run.sample_count as usize)).chain(repeat(0));
    let short_offsets = tables.stco.iter().flat_map(|table| &table.entries).map(|&offset| u64::from(offset));
    let chunks = short_offsets.chain(tables.co64.iter().flat_map(|table| table.entries.iter().copied()));

    let (mut samples, mut time) = (Vec::with_capacity(count), 0);
    let (mut runs, mut run) = (tables.stsc.entries.iter().peekable(), None);
    for (number, mut offset) in (1..).zip(chunks) {
        while let Some(next) = runs.next_if(|next| next.first_chunk <= number) {
            run = Some(next);
        }
        for len in sizes.by_ref().take(run?.samples_per_chunk as usize) {
            let (description, presentation_time) = (run?.sample_description_index, time + i64::from(delays.next()?));
            samples.push(Sample { offset, len, description, presentation_time });
            (offset, time) = (offset.saturating_add(len.into()), time + i64::from(durations.next()?));
        }
    }
    (samples.len() == count).then_some((samples, time))
}

/// Lists one track's samples in a fragment that starts at `start`, and advances `time` past them. Returns `None` if the
/// fragment is damaged.
pub fn fragment_samples(
    fragment: &Moof,
    start: u64,
    defaults: &[Trex],
    track: u32,
    time: &mut i64,
    file_len: u64,
) -> Option<Vec<Sample>> {
    let (mut samples, mut offset, mut total) = (Vec::new(), start, 0);
    // Every track's part is walked, since one's data may be placed by where the one before ends.
    for part in &fragment.traf {
        let (header, is_wanted) = (&part.tfhd, part.tfhd.track_id == track);
        let defaults = defaults.iter().find(|defaults| defaults.track_id == header.track_id)?;
        let base = header.base_data_offset.unwrap_or(if header.default_base_is_moof { start } else { offset });
        if let Some(stated) = part.tfdt.as_ref().filter(|_| is_wanted) {
            *time = i64::try_from(stated.base_media_decode_time).ok()?;
        }
        offset = base;
        for run in &part.trun {
            total += run.samples.len() as u64;
            is_plausible(total, file_len).then_some(())?;
            offset = run.data_offset.map_or(Some(offset), |relative| base.checked_add_signed(relative.into()))?;
            for entry in &run.samples {
                let len = entry.size.or(header.default_sample_size).unwrap_or(defaults.default_sample_size);
                if is_wanted {
                    let description =
                        header.sample_description_index.unwrap_or(defaults.default_sample_description_index);
                    let presentation_time = time.checked_add((entry.cts.unwrap_or(0) as i32).into())?;
                    samples.push(Sample { offset, len, description, presentation_time });
                    let duration = entry.duration.or(header.default_sample_duration);
                    *time = time.checked_add(duration.unwrap_or(defaults.default_sample_duration).into())?;
                }
                offset = offset.checked_add(len.into())?;
            }
        }
    }
    Some(samples)
}
