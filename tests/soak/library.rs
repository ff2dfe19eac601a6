//! A user of the library, for the part of the soak test that makes each driver call fail.
//!
//! It goes on after an error, as a long-running program would. Every result that it does get must equal the CPU's.

use std::error::Error;
use std::process::ExitCode;

use warpline::arrays::{Array, Backend};
use warpline::vision::{Dewarper, Image, Lens, Mount, Target, View};

/// A result, as text that can be compared.
type Outcome = Result<String, Box<dyn Error>>;
type Operation = fn(&Array<u8>) -> Outcome;

const SIDE: u32 = 72;
/// The GPU's and the CPU's samples may differ by their rounding.
const MAX_DIFFERENCE: u8 = 2;

const OPERATIONS: [Operation; 7] = [
    // The simulator runs every formula as the identity.
    |array| Ok(format!("{:?}", array.map("min(a, 255)")?.download()?)),
    |array| Ok(format!("{:?}", array.sum()?)),
    |array| Ok(format!("{:?}", array.max()?)),
    |array| Ok(format!("{:?}", array.inclusive_scan()?.download()?)),
    |array| Ok(format!("{:?}", array.histogram(16, 0..=255)?.download()?)),
    |array| Ok(format!("{:?}", array.sort()?.download()?)),
    |array| Ok(format!("{:?}", array.argsort()?.download()?)),
];

fn dewarp(samples: &[u8], target: Target) -> Result<Vec<u8>, Box<dyn Error>> {
    let (lens, mount) = (Lens::parse("equidistant,fov=190")?, Mount::parse("wall")?);
    let mut dewarper = Dewarper::new(&lens, &mount, &View::new().size([48, 32]), target)?;
    Ok(dewarper.dewarp(Image::new(samples, [SIDE, SIDE], 1)?)?.0)
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let samples: Vec<u8> = (0..SIDE * SIDE).map(|index| (2 * (index % SIDE) + index / SIDE) as u8).collect();
    let (gpu, on_cpu) = (Backend::cuda(0).map_err(|error| error.to_string())?, Backend::cpu().upload(&samples)?);

    let mut verdicts: Vec<Result<bool, Box<dyn Error>>> = Vec::new();
    for operation in OPERATIONS {
        let expected = operation(&on_cpu)?;
        let result = gpu.upload(&samples).map_err(Into::into).and_then(|array| operation(&array));
        verdicts.push(result.map(|result| result == expected));
    }
    let expected = dewarp(&samples, Target::Cpu)?;
    let is_close = |view: Vec<u8>| view.iter().zip(&expected).all(|(a, b)| a.abs_diff(*b) <= MAX_DIFFERENCE);
    verdicts.push(dewarp(&samples, Target::Cuda(0)).map(is_close));

    if verdicts.iter().any(|verdict| matches!(verdict, Ok(false))) {
        println!("a result is wrong: {verdicts:?}");
    }
    let errors: Vec<_> = verdicts.into_iter().filter_map(Result::err).collect();
    errors.iter().for_each(|error| eprintln!("{error}"));
    if !errors.is_empty() {
        return Ok(ExitCode::FAILURE);
    }
    println!("every result is right");
    Ok(ExitCode::SUCCESS)
}
