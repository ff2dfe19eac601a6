//! The documented limits. Input that exceeds one is refused before anything is allocated for it.
//!
//! A test checks that docs/reference/limits.md states the same numbers.

use std::time::Duration;

/// The longest side of a frame or a view, in pixels.
pub const MAX_SIDE: u32 = 32_768;
/// The most pixels in a frame or a view (16384 x 16384).
pub const MAX_PIXELS: u64 = 1 << 28;
/// The most views of one camera.
pub const MAX_VIEWS: usize = 64;
/// The longest name of a view, in characters.
pub const MAX_NAME: usize = 64;
/// The longest label of a view, in characters.
pub const MAX_LABEL: usize = 256;
/// The most privacy masks of one camera.
pub const MAX_MASKS: usize = 64;
/// The most corners of a privacy mask.
pub const MAX_MASK_POINTS: usize = 64;
/// The most bytes in one frame of an MJPEG stream.
pub const MAX_MJPEG_FRAME_BYTES: usize = 64 << 20;
/// The most bytes in one compressed picture of an H.264 or H.265 input.
pub const MAX_VIDEO_PACKET_BYTES: usize = 64 << 20;
/// The largest index of an MP4 file or of one of its fragments, in bytes.
pub const MAX_MP4_INDEX_BYTES: usize = 256 << 20;
/// The most bytes in a JPEG or PNG file.
pub const MAX_IMAGE_FILE_BYTES: u64 = 1 << 30;
/// The largest settings file, in bytes.
pub const MAX_SETTINGS_BYTES: u64 = 1 << 20;
/// The most outputs of one camera, and the most values in any other list.
pub const MAX_LIST: usize = 256;
/// The longest value of a setting, in bytes. A view's spec may be longer, since it holds formulas.
pub const MAX_VALUE_BYTES: usize = 8 << 10;
/// The most keys in a spec or a view.
pub const MAX_KEYS: usize = 256;
/// The most HTTP connections, of which three quarters may be streams.
pub const MAX_CONNECTIONS: usize = 1024;
/// The most frame rates, besides the configured one, at which clients can have one view encoded as H.264.
pub const MAX_VIDEO_RATES: usize = 4;
/// Our own H.264 encoder takes views with sides of up to this many pixels.
pub const MAX_CUDA_ENCODER_SIDE: u32 = 4096;
/// Keyframes that are asked for come no closer together than this, so that clients cannot use up a stream's bitrate.
pub const MIN_KEYFRAME_REQUEST_GAP: Duration = Duration::from_secs(1);
/// The most bytes in a request's line and headers.
pub const MAX_HEADER_BYTES: usize = 32 << 10;
/// The most bytes in a request's body.
pub const MAX_BODY_BYTES: usize = 64 << 10;
/// The longest that a request's headers may take to arrive. Its body may then take as long again.
pub const MAX_REQUEST_TIME: Duration = Duration::from_secs(10);
/// The longest that a client may read nothing while its socket is full, before it is disconnected.
pub const MAX_STALL: Duration = Duration::from_secs(10);
/// The most tags and attributes in an ONVIF request.
pub const MAX_XML_ITEMS: usize = 512;
/// The most that a client's clock may differ from ours in a WS-Security login.
pub const MAX_CLOCK_SKEW: Duration = Duration::from_secs(300);
/// The longest that a continuous move goes on without another command.
pub const MAX_CONTINUOUS_MOVE: Duration = Duration::from_secs(60);
/// The most subscriptions to ONVIF events.
pub const MAX_PULL_POINTS: usize = 128;
/// The longest that a subscription to ONVIF events lasts without being renewed.
pub const MAX_PULL_POINT_LIFETIME: Duration = Duration::from_secs(3600);
/// The longest access token for the server, in bytes.
pub const MAX_TOKEN_BYTES: usize = 256;
/// The largest calibration file, in bytes.
pub const MAX_CALIBRATION_BYTES: u64 = 8 << 20;
/// The most lines, keys, tags and list items in a calibration file.
pub const MAX_CALIBRATION_ITEMS: usize = 1 << 18;
/// The deepest nesting in a calibration file.
pub const MAX_CALIBRATION_DEPTH: usize = 32;
/// The most bytes that the anchors and aliases of a YAML calibration file may copy.
pub const MAX_CALIBRATION_ALIAS_BYTES: usize = 4 << 20;
/// The most cameras in a calibration file.
pub const MAX_CALIBRATION_CAMERAS: usize = 256;
/// The most presets of one view.
pub const MAX_PRESETS: usize = 256;
/// The most views whose saved state waits for the settings to name them again.
pub const MAX_WAITING_VIEWS: usize = 256;
/// The most pixels that the API may give all views together (64 views of 1080p).
pub const MAX_LIVE_PIXELS: usize = 1 << 27;
/// The largest state file, in bytes.
pub const MAX_STATE_BYTES: u64 = 16 << 20;
/// The longest formula, in bytes.
pub const MAX_FORMULA_BYTES: usize = 64 << 10;
/// How deeply a formula's brackets and operators may nest.
pub const MAX_FORMULA_DEPTH: usize = 64;
/// The most distinct operations in a formula.
pub const MAX_FORMULA_NODES: usize = 2048;
/// The most parameters of a formula.
pub const MAX_FORMULA_PARAMETERS: usize = 64;
/// The most blocks in a formula. Each loop has one, and so has each branch of an `if`.
pub const MAX_FORMULA_BLOCKS: usize = 256;
/// The most iterations that all of a formula's loops together may run for one pixel or element.
pub const MAX_LOOP_ITERATIONS: u32 = 1 << 20;
/// An iteration counts once for each this many operations in it, so that the limit bounds the work too.
pub const OPERATIONS_PER_ITERATION: usize = 64;
/// The longest that a service waits for a formula with loops to make one picture.
pub const MAX_SERVICE_LOOP_TIME: Duration = Duration::from_secs(2);
/// The longest that the loops of one pixel or element may occupy a GPU.
pub const MAX_GPU_LOOP_TIME: Duration = Duration::from_secs(5);
/// The longest side of a picture that is made in tiles. Beyond it, an f32 cannot hold every pixel coordinate.
pub const MAX_TILED_SIDE: u32 = 1 << 24;
/// The most pixels in a picture that is made in tiles.
pub const MAX_TILED_PIXELS: u64 = 1 << 36;
/// The most bins of a histogram.
pub const MAX_BINS: usize = 1 << 20;
/// The most elements that a GPU sorts along one axis. Its offsets have 32 bits, less a few values that mark a state.
pub const MAX_GPU_SORT_LEN: u64 = (1 << 32) - (1 << 16);
