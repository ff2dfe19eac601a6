//! Lenses and views, which together decide the position in the frame that each pixel of a view shows. `geometry` has
//! the maths, `calibration` reads the user's description of a lens, and `view` reads that of a view.
//!
//! # Adding a lens model
//!
//! 1. In `geometry/lens_models.rs`, add a `LensModel` variant and its formula in `project`.
//! 2. In `calibration/lens_model_keys.rs`, add its name and keys to `MODELS`. `calibration/to_spec.rs` writes them
//!    back.
//! 3. If calibration files can hold it, add it to `calibration/files/detect_model.rs` and `reader.rs`.
//! 4. For the GPU, add it to `LensParams` in `backend/gpu/params.rs`. A new formula also goes in
//!    `kernels/geometry.cuh`, after which `scripts/build-kernels.sh` rebuilds the kernels.
//! 5. Add it to `random_lens` in `testing/lenses.rs`, so that the tests compare both backends with the f64 maths.
//! 6. List it in the help for `--lens` in `cli/settings_flags.rs`, and in `docs/reference/settings.md`.

pub mod calibration;
pub mod fitting;
pub mod geometry;
pub mod mask;
pub mod view;
