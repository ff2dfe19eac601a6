//! A stable radix sort. All cores first split a long slice by the highest digit, until the parts fit a core's cache.

use bytemuck::Pod;

use super::tasks::{Canceller, TASK_LEN, TaskList, scratch};
use crate::base::error::Result;

/// Longer slices are split before they are sorted.
pub const CACHED_LEN: usize = 1 << 17;
const INSERTION_LEN: usize = 24;

/// Gives the unsigned key of a record.
pub trait SortKey<R>: Fn(R) -> u64 + Copy + Send + Sync {}

impl<R, F: Fn(R) -> u64 + Copy + Send + Sync> SortKey<R> for F {}

/// The least and the greatest key. Digits are taken from a key's distance to the least, so that narrow ranges of wide
/// keys need few passes.
#[derive(Clone, Copy)]
struct KeyRange(u64, u64);

impl KeyRange {
    const EMPTY: Self = Self(u64::MAX, 0);

    fn of<R: Pod>(records: &[R], key: impl SortKey<R>) -> Self {
        records.iter().fold(Self::EMPTY, |range, record| range.union(Self(key(*record), key(*record))))
    }

    #[inline(always)]
    fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    fn bits(self) -> u32 {
        u64::BITS - (self.1 - self.0).leading_zeros()
    }
}

/// Sorts `source`, which is not empty, into `target`.
pub fn sort_into<R: Pod + Send + Sync>(
    source: &[R],
    target: &mut [R],
    key: impl SortKey<R>,
    canceller: Canceller,
) -> Result<()> {
    let parts = source.chunks(source.len().div_ceil(256).max(TASK_LEN));
    let (mut ranges, mut tasks) = (vec![KeyRange::EMPTY; parts.len()], TaskList::default());
    for (part, range) in parts.clone().zip(&mut ranges) {
        tasks.push(move || {
            *range = KeyRange::of(part, key);
            Ok(())
        });
    }
    tasks.run(canceller)?;
    let range = ranges.into_iter().fold(KeyRange::EMPTY, KeyRange::union);
    let digit_bits = source.len().ilog2().saturating_sub(13).clamp(8, 10);
    let (radix, shift) = (1 << digit_bits, range.bits().saturating_sub(digit_bits));
    // The mask matters only if another thread changes the source meanwhile, as Python allows.
    let digit = move |record: R| (key(record).wrapping_sub(range.0) >> shift) as usize & (radix - 1);

    let (mut counts, mut tasks) = (vec![0; parts.len() * radix], TaskList::default());
    for (part, counts) in parts.clone().zip(counts.chunks_mut(radix)) {
        tasks.push(move || {
            part.iter().for_each(|record| counts[digit(*record)] += 1);
            Ok(())
        });
    }
    tasks.run(canceller)?;

    // Each part gets a slice of the target for each digit.
    let mut places: Vec<Vec<_>> = parts.clone().map(|_| Vec::with_capacity(radix)).collect();
    let (mut rest, mut bucket_lens, mut tasks) = (&mut *target, vec![0; radix], TaskList::default());
    for (digit, bucket_len) in bucket_lens.iter_mut().enumerate() {
        for (places, counts) in places.iter_mut().zip(counts.chunks(radix)) {
            places.push(rest.split_off_mut(..counts[digit]).unwrap_or_default().iter_mut());
            *bucket_len += counts[digit];
        }
    }
    for (part, mut places) in parts.zip(places) {
        tasks.push(move || {
            for record in part {
                if let Some(place) = places[digit(*record)].next() {
                    *place = *record;
                }
            }
            Ok(())
        });
    }
    tasks.run(canceller)?;

    let (mut rest, mut tasks) = (target, TaskList::default());
    for len in bucket_lens {
        let bucket = rest.split_off_mut(..len).unwrap_or_default();
        if shift > 0 && len > 1 {
            tasks.push(move || sort_in_place(bucket, key, canceller));
        }
    }
    tasks.run(canceller)
}

fn sort_in_place<R: Pod + Send + Sync>(records: &mut [R], key: impl SortKey<R>, canceller: Canceller) -> Result<()> {
    let mut spare = scratch(records.len())?;
    if records.len() <= CACHED_LEN {
        sort_cached(records, &mut spare, &mut Vec::new(), key);
        return Ok(());
    }
    spare.copy_from_slice(records);
    sort_into(&spare, records, key, canceller)
}

/// Sorts up to `CACHED_LEN` records on this thread. `spare` is at least as long, and `counts` is working memory.
pub fn sort_cached<R: Pod>(records: &mut [R], spare: &mut [R], counts: &mut Vec<u32>, key: impl SortKey<R>) {
    if records.len() <= INSERTION_LEN {
        return insertion_sort(records, key);
    }
    // The passes cover only as many of the highest bits as leave few ties, lowest digit first.
    let (range, len_bits) = (KeyRange::of(records, key), records.len().ilog2());
    let most_digit_bits = len_bits.clamp(6, 11);
    let passes = range.bits().min(len_bits + 5).div_ceil(most_digit_bits);
    if passes == 0 {
        return;
    }
    let digit_bits = range.bits().div_ceil(passes).min(most_digit_bits);
    let (unsorted_bits, mask) = (range.bits().saturating_sub(passes * digit_bits), (1 << digit_bits) - 1);
    let (mut from, mut to) = (&mut *records, spare);
    for pass in 0..passes {
        let shift = unsorted_bits + pass * digit_bits;
        let digit = |record: R| ((key(record) - range.0) >> shift) as usize & mask;
        counts.clear();
        counts.resize(mask + 1, 0);
        let places = &mut counts[..=mask];
        from.iter().for_each(|record| places[digit(*record)] += 1);
        places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        to = &mut to[..from.len()];
        for record in &*from {
            let place = &mut places[digit(*record)];
            to[*place as usize] = *record;
            *place += 1;
        }
        std::mem::swap(&mut from, &mut to);
    }
    if passes % 2 == 1 {
        to.copy_from_slice(from);
        std::mem::swap(&mut from, &mut to);
    }
    if unsorted_bits > 0 {
        let sorted_part = |record: &R| (key(*record) - range.0) >> unsorted_bits;
        for ties in from.chunk_by_mut(|a, b| sorted_part(a) == sorted_part(b)).filter(|ties| ties.len() > 1) {
            sort_cached(ties, to, counts, key);
        }
    }
}

fn insertion_sort<R: Pod>(records: &mut [R], key: impl SortKey<R>) {
    for end in 1..records.len() {
        let (record, mut place) = (records[end], end);
        while place > 0 && key(records[place - 1]) > key(record) {
            records[place] = records[place - 1];
            place -= 1;
        }
        records[place] = record;
    }
}
