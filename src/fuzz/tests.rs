//! Runs every fuzz target on its seeds, and on a fixed set of mutations of them.

use fastrand::Rng;

use super::*;
use crate::backend::gpu::driver::Device;
use crate::testing::outside::need;
use crate::testing::scaled_rounds;

/// Strings that often break parsers, separated by `|`.
const DICTIONARY: &str = "nan|inf|-1|0|1e308|1e-320|18446744073709551616|0,5|,|=|\"|'|\u{feff}|\r\n| |é|[|(|{|#|\\";

/// Makes one random edit to `input`. Some edits splice in a part of `other`.
fn mutate(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let at = random.usize(..=input.len());
    let span = at..input.len().min(at + random.usize(1..9));
    let from = random.usize(..other.len());
    let new = match random.u8(..6) {
        0 => Vec::new(),
        1 => span.clone().map(|_| random.u8(..)).collect(),
        2 => input[span.clone()].iter().map(|byte| byte ^ u8::from(random.bool())).collect(),
        3 => other[from..other.len().min(from + random.usize(..60))].to_vec(),
        4 => return input.truncate(at),
        _ => random.choice(DICTIONARY.split('|').collect::<Vec<_>>()).unwrap().into(),
    };
    input.splice(span, new);
}

/// Runs a target on its seeds and on `rounds` mutations. It also runs the fuzzer's corpus, if `WARPLINE_TEST_CORPUS`
/// names its folder.
fn try_target(target: &FuzzTarget, rounds: u32) {
    let (seeds, random) = (target.seeds(Path::new(".")), &mut Rng::with_seed(1));
    let corpus = std::env::var_os("WARPLINE_TEST_CORPUS").map(|folder| Path::new(&folder).join(target.name));
    let corpus_files = corpus.into_iter().flat_map(|folder| folder.read_dir().unwrap());
    let damaged = seeds.iter().cycle().take(scaled_rounds(rounds) as usize).map(|seed| {
        let mut input = seed.clone();
        (0..random.usize(1..4)).for_each(|_| mutate(&mut input, &seeds[random.usize(..seeds.len())], random));
        input
    });
    let mut verdicts = [0, 0];
    for input in
        seeds.iter().cloned().chain(damaged).chain(corpus_files.map(|file| fs::read(file.unwrap().path()).unwrap()))
    {
        let verdict = std::panic::catch_unwind(|| (target.check)(&input));
        verdicts[usize::from(verdict.unwrap_or_else(|_| panic!("{}: {}", target.name, input.escape_ascii())))] += 1;
    }
    eprintln!("{}: {verdicts:?} refused and accepted", target.name);
    assert!(verdicts[0] > 0 && verdicts[1] >= seeds.len(), "{}: {verdicts:?}", target.name);
}

#[test]
fn damaged_seeds_break_no_parser() {
    TARGETS.iter().filter(|target| !target.name.starts_with("gpu")).for_each(|target| try_target(target, 3000));
}

#[test]
fn a_box_that_claims_billions_of_empty_entries_is_passed_over() {
    let mut file = fs::read("tests/seeds/mp4/h264-aac.mp4").unwrap();
    let body = memchr::memmem::find(&file, b"sgpd").unwrap() + 4;
    file[body..][..12].copy_from_slice(b"\0\0\0\0none\xff\xff\xff\xff");
    assert!(video::file(&file));
}

#[test]
fn damaged_seeds_break_no_kernel() {
    if need("gpu", Device::open(0).ok()).is_some() {
        TARGETS.iter().filter(|target| target.name.starts_with("gpu")).for_each(|target| try_target(target, 1000));
    }
}
