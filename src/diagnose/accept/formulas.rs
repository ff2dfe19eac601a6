//! The `formulas` step tests the driver's PTX compiler, which every formula on the GPU goes through.

use std::path::Path;

use super::clips::{self, MIN_RENDERED_PSNR};
use super::{AcceptOptions, Verdict, arrays};
use crate::arrays::Backend;
use crate::base::error::{Error, Result};

/// Each view has its name in the report. The loop's length differs for each pixel, and is counted in whole numbers, so
/// that rounding cannot change it.
const VIEWS: [(&str, &str); 2] = [
    (
        "a map and a colour formula",
        "size=640x360,map=ray(sin((x-w/2)/w), tanh((y-h/2)/w), cos(hypot(x-w/2, y-h/2)/w)),\
         color=rgb(r^0.8, g*exp(-x/w), b*(0.75 + 0.25*sin(atan2(y+1, x+1)*16 + t)))",
    ),
    (
        "loops",
        "size=256x144,color=v = 1 + x // 4 + y // 4; steps = 0; \
         while v > 1 { v = v % 2 == 0 ? v // 2 : 3*v + 1; steps += 1; if steps >= 40 { break } } \
         s = 0; for k in range(1, 9) { s += sin(k*x/40)/k } rgb(steps/40, 0.5 + s/4, b)",
    ),
];
const DIGIT_SUM: &str = "s = 0; v = a; while v > 0 { s += v % 10; v //= 10 } s";

/// Compares formulas for pictures with the CPU's results, and one for integers with a plain loop's.
pub fn check(options: &AcceptOptions, folder: &Path) -> Result<Verdict> {
    let [on_gpu, on_cpu] = ["gpu.y4m", "cpu.y4m"].map(|name| folder.join(name));
    let compare = |view| {
        clips::write(options, "cuda", &[], view, &[&on_gpu])?;
        clips::write(options, "cpu", &[], view, &[&on_cpu])?;
        Ok(clips::compare_files(&on_gpu, &on_cpu, None, MIN_RENDERED_PSNR)?.to_string())
    };
    let mut parts = VIEWS.map(|(name, view)| (name, compare(view))).to_vec();
    let gpu = Backend::cuda(options.gpu.device).map_err(|error| error.0);
    parts.push(("a loop over an array", gpu.and_then(|gpu| sum_digits(&gpu))));
    Ok(Verdict::of_parts(parts))
}

fn sum_digits(backend: &Backend) -> Result<String> {
    let values = arrays::random_values();
    let sums = backend.upload(&values).and_then(|array| array.map(DIGIT_SUM)?.download()).map_err(|error| error.0)?;
    let digit_sum = |value: &i32| (0..10).map(|place| value.max(&0) / 10_i32.pow(place) % 10).sum::<i32>();
    if values.iter().map(digit_sum).eq(sums) { Ok("exact".to_owned()) } else { Err(Error::failed("it is wrong")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The simulated Xavier cannot run formulas, so no other test would notice a mistake in these.
    #[test]
    fn the_formulas_load_and_the_reference_agrees_with_the_cpu() {
        for (name, view) in VIEWS {
            let settings = AcceptOptions::for_tests().settings("cpu", &[], &[view.to_owned()]).unwrap();
            assert!(settings.views[0].formulas.color.is_some() && settings.views[0].warnings().is_empty(), "{name}");
        }
        assert_eq!(sum_digits(&Backend::cpu()), Ok("exact".to_owned()));
    }
}
