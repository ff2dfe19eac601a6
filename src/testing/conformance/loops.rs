//! Checks formulas that have loops or bitwise functions, in pictures and in arrays. The simulated Xavier cannot run
//! these checks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::formulas::bind_formula;
use crate::backend::{Backend, Effects, Job, LoopLimits};
use crate::base::error::Result;
use crate::formula::Context;
use crate::media::frame::{Frame, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::Mapping;

/// Renders a formula as a `map` if it gives a position, and otherwise as a `color`. Returns the picture's red.
fn paint(backend: &mut dyn Backend, text: &str, size: Size, max_iterations: u32) -> Result<Vec<u8>> {
    // The frame's level is its x, so a map's picture shows the x that it gives.
    let layout = Encoding::Rgb.layout(Size::new(256, 2));
    let mut frame = Frame::new(layout, (0..3 * 512).map(|at| (at / 3) as u8).collect::<Vec<_>>().into());
    let job = Job { mapping: Mapping::whole_frame(layout.size, size), encoding: Encoding::Rgb };
    let is_map = text.contains("source(");
    let mut bound = bind_formula(text, if is_map { Context::MAP } else { Context::COLOR }, &job.mapping).unwrap();
    bound.formula = Arc::new(Arc::unwrap_or_clone(bound.formula).with_max_iterations(max_iterations));
    let (map, color) = if is_map { (Some(bound), None) } else { (None, Some(bound)) };
    let picture = backend.render_with_effects(&mut frame, &job, &Effects { map, color, ..Effects::default() })?;
    Ok(picture.bytes().iter().copied().step_by(3).collect())
}

pub fn loops_give_each_pixel_its_own_result(backend: &mut dyn Backend) {
    const ESCAPE: &str = "p = q = 0\nfor i in range(60):\n    if p*p + q*q > 4: break\n    \
                          p, q = p*p - q*q + (x - 200)/128, 2*p*q + y/8\n";
    let escape = |x: u32, y: u32| {
        let step =
            |&(p, q): &(f32, f32)| Some((p * p - q * q + (x as f32 - 200.0) / 128.0, 2.0 * p * q + y as f32 / 8.0));
        std::iter::successors(Some((0.0, 0.0)), step).take(60).position(|(p, q)| p * p + q * q > 4.0).unwrap_or(59)
            as u8
    };
    let size = Size::new(300, 9);
    let expected =
        |value: &dyn Fn(u32, u32) -> u8| (0..9 * 300).map(|at| value(at % 300, at / 300)).collect::<Vec<_>>();
    assert_eq!(paint(backend, &format!("{ESCAPE}i/255"), size, 60), Ok(expected(&escape)));
    let mapped = paint(backend, &format!("{ESCAPE}source(4*i, 0)"), size, 60).unwrap();
    assert!(mapped.iter().zip(expected(&escape)).all(|(found, count)| found.abs_diff(4 * count) <= 1));
    let bits = paint(backend, "bitand(bitxor(x, shl(y, 4)), 255)/255", size, 1);
    assert_eq!(bits, Ok(expected(&|x, y| (x ^ y << 4) as u8)));
    // The pixels beyond the end of a row would never finish.
    assert_eq!(paint(backend, "while x >= w { } 1", size, 60), Ok(vec![255; size.pixels()]));
}

pub fn an_endless_loop_fails_its_picture_and_is_named(backend: &mut dyn Backend) {
    for (text, words) in [
        ("k = 1\nwhile k { } k", "line 2, column 1"),
        ("for i in range(2) { while x == 77 and y == 300 { } } 1", "column 21"),
        ("while y > 400 { for i in range(9) { } } source(x, y)", "column 1"),
    ] {
        let error = paint(backend, text, Size::new(640, 480), 3000).unwrap_err().to_string();
        assert!(error.contains(&format!("{words}: this loop does not end within the limit of 3000")), "{error}");
    }
    let counted = |count: u32| format!("for i in range({count}) {{ }} 1");
    assert!(paint(backend, &counted(3001), Size::new(3, 1), 3000).is_err());
    assert_eq!(paint(backend, &counted(3000), Size::new(3, 1), 3000), Ok(vec![255; 3]));
}

pub fn slow_loops_end_at_the_time_limit_or_on_request(backend: &mut dyn Backend) {
    // The first takes long for each pixel, and the second only for all of them together.
    let many = format!("for i in range(200) {{ {} }} x", "x = tan(x)**y; ".repeat(60));
    for text in ["while 1 { } 1", &many] {
        let mut refusal = |limits: LoopLimits| {
            backend.limit_loops(limits);
            paint(backend, text, Size::new(3840, 2160), u32::MAX / 2).unwrap_err().to_string()
        };
        let time = Some(Duration::from_millis(20));
        assert!(refusal(LoopLimits { time, ..LoopLimits::default() }).contains("longer than the limit of 20ms"));
        // The first attempt has compiled the formula, so this one shows how soon the loops end.
        let start = Instant::now();
        refusal(LoopLimits { time, ..LoopLimits::default() });
        assert!(start.elapsed() < Duration::from_secs(10), "{:?}", start.elapsed());
        if text == many {
            let limits = LoopLimits::default();
            limits.stop.raise();
            assert!(refusal(limits).contains("stopped"));
        }
    }
}
