//! Sorts each row of an array, as its elements or as records of a key and an index.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::radix::{CACHED_LEN, SortKey, sort_cached, sort_into};
use super::tasks::{Canceller, TASK_LEN, TaskList, scratch};
use crate::base::axis::SortOutput;
use crate::base::error::Result;
use crate::base::scalar::{KeyOrder, ScalarType};

/// Sorting an element takes much longer than adding it, so the tasks are shorter.
pub const SORT_TASK_LEN: usize = TASK_LEN / 8;

/// Sorts some rows of one length. The arguments are that length, the order, the input and the output.
type SortRows = fn(usize, KeyOrder, &[u8], &mut [u8], Canceller) -> Result<()>;

pub fn sort_rows(
    wanted: SortOutput,
    scalar: ScalarType,
    len: usize,
    input: &[u8],
    output: &mut [u8],
    canceller: Canceller,
) -> Result<()> {
    let by_width: [[SortRows; 2]; 4] = [
        [sort::<u8>, argsort::<u8>],
        [sort::<u16>, argsort::<u16>],
        [sort::<u32>, argsort::<u32>],
        [sort::<u64>, argsort::<u64>],
    ];
    let sort = by_width[scalar.bytes().ilog2() as usize][wanted as usize];
    let output_bytes = if wanted == SortOutput::Indices { size_of::<i64>() } else { scalar.bytes() };
    let (elements, mut tasks) = (SORT_TASK_LEN.div_ceil(len) * len, TaskList::default());
    for (input, output) in input.chunks(elements * scalar.bytes()).zip(output.chunks_mut(elements * output_bytes)) {
        tasks.push(move || sort(len, scalar.order(), input, output, canceller));
    }
    tasks.run(canceller)
}

fn sort<Bits: Pod + Send + Sync + Into<u64>>(
    len: usize,
    order: KeyOrder,
    input: &[u8],
    output: &mut [u8],
    canceller: Canceller,
) -> Result<()> {
    sort_records(len, cast_slice(input), cast_slice_mut(output), move |bits: Bits| order.key(bits.into()), canceller)
}

fn argsort<Bits: Pod + Into<u64>>(
    len: usize,
    order: KeyOrder,
    input: &[u8],
    output: &mut [u8],
    canceller: Canceller,
) -> Result<()> {
    let keys = |start: usize, keys: &mut [u64], step: usize| {
        for (key, bits) in keys.iter_mut().step_by(step).zip(&cast_slice::<u8, Bits>(input)[start..]) {
            *key = order.key((*bits).into());
        }
    };
    argsort_keys(len, 8 * size_of::<Bits>() as u32, &keys, cast_slice_mut(output), canceller)
}

/// Writes the keys of the elements from a given index on into every nth word of a slice.
type WriteKeys<'a> = &'a (dyn Fn(usize, &mut [u64], usize) + Sync);

fn argsort_keys(len: usize, key_bits: u32, keys: WriteKeys, output: &mut [u64], canceller: Canceller) -> Result<()> {
    // A record is one word if the index fits below the key, and otherwise two.
    let index_bits = u64::BITS - key_bits;
    let words = if index_bits > 0 && (len as u64) <= 1 << index_bits { 1 } else { 2 };
    let (mut records, mut tasks) = (scratch::<u64>(output.len() * words)?, TaskList::default());
    for (part, records) in records.chunks_mut(TASK_LEN * words).enumerate() {
        tasks.push(move || {
            keys(part * TASK_LEN, records, words);
            let mut index = part * TASK_LEN % len;
            for record in records.chunks_exact_mut(words) {
                record[words - 1] = if words == 1 { record[0] << index_bits | index as u64 } else { index as u64 };
                index = if index + 1 == len { 0 } else { index + 1 };
            }
            Ok(())
        });
    }
    tasks.run(canceller)?;
    if words == 1 {
        sort_records(len, &records, output, move |record: u64| record >> index_bits, canceller)?;
        output.iter_mut().for_each(|record| *record &= (1 << index_bits) - 1);
    } else {
        let mut sorted = scratch(output.len())?;
        sort_records(len, cast_slice(&records), &mut sorted, |[key, _]: [u64; 2]| key, canceller)?;
        output.iter_mut().zip(sorted).for_each(|(to, [_, index])| *to = index);
    }
    Ok(())
}

/// Sorts one long row, or any number of short ones.
fn sort_records<R: Pod + Send + Sync>(
    len: usize,
    source: &[R],
    target: &mut [R],
    key: impl SortKey<R>,
    canceller: Canceller,
) -> Result<()> {
    if len > CACHED_LEN {
        return sort_into(source, target, key, canceller);
    }
    let (mut spare, mut counts) = (scratch(len)?, Vec::new());
    target.copy_from_slice(source);
    target.chunks_mut(len).for_each(|row| sort_cached(row, &mut spare, &mut counts, key));
    Ok(())
}
