//! The flags that give settings to `run`, `check` and `folders`. Their values stay as text here, so that one parser
//! serves flags, environment variables and the settings file.

use std::path::PathBuf;

use crate::base::error::Result;
use crate::settings::{self, Layer, Origin, Settings};

#[derive(clap::Args, Debug)]
pub struct SettingsFlags {
    /// A TOML settings file, whose keys have these flags' names
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// `demo`, a JPEG or PNG, a folder of them, a video file, `csi://0`, an rtsp or http URL, `gst:PIPELINE`, or `-`
    /// for stdin [default: demo]
    #[arg(short, long, allow_hyphen_values = true)]
    input: Option<String>,

    /// A calibration file, `auto,fov=190`, or a model and its numbers, as in `equidistant,fov=190`, `radtan,k1=-0.2`
    /// or `dual,fov=195`; also equisolid, stereographic, orthographic, pinhole, kb, omni, ds, eucm, ocam and
    /// equirect [default: auto]
    #[arg(long)]
    lens: Option<String>,

    /// `wall`, `ceiling` or `floor`, with `,pitch=` and `,roll=` if the camera hangs askew, and `,height=` in
    /// metres to measure on the floor [default: wall]
    #[arg(long)]
    mount: Option<String>,

    /// Ready-made views for the mount: `single`, `quad`, `panorama` or `double-panorama`; --view changes them by
    /// name, or adds more [default: none]
    #[arg(long)]
    layout: Option<String>,

    /// `name=door,yaw=30,pitch=-10,roll=0,fov=90,size=1920x1080`, every key optional; repeat for more views.
    /// Also `projection=` flat, cylindrical, equirect, stereographic, fisheye, polar, source, rectified or ground,
    /// `extent=`, `right=`, `forward=`, `shift=`, `vfov=`, `sampling=bicubic`, `antialias=off`, `levels=auto`, `measure=true`, the formulas
    /// `map=` and `color=` (or `@FILE`), `param.NAME=`, `sub=640x360`, `bitrate=`, `label=`, `tour=10s` and `onvif_listen=`
    #[arg(long)]
    view: Vec<String>,

    /// A .jpg, .png, .mjpeg, .y4m, .mp4 or .ts file, an rtsp URL, or `-` for stdout; `view`, `n` and `time` in braces are filled in, as in
    /// `out/{view}.jpg`; may add `,view=NAME`, `,fps=N`, `,motion=true` and, for recordings, `interval=10s`, `segment=5min`,
    /// `max_bytes=20GB`, `max_age=7d`, `min_free=1GB` and `mount=/mnt/ssd`; repeat for more outputs [default: none; serve HTTP]
    #[arg(short, long, allow_hyphen_values = true)]
    output: Vec<String>,

    #[command(flatten)]
    access: AccessFlags,

    /// Serve each view at rtsp://ADDR/NAME; any address but loopback needs a token [default: off, but 127.0.0.1:8554
    /// for the bare demo]
    #[arg(long, value_name = "ADDR")]
    rtsp_listen: Option<String>,

    /// Let recorders find an ONVIF endpoint that is beyond loopback: `on` or `off` [default: on]
    #[arg(long, value_name = "BOOL")]
    discovery: Option<String>,

    /// End with status 1 once no frame has come for this long [default: wait for ever]
    #[arg(long, value_name = "SECONDS", allow_hyphen_values = true)]
    exit_after: Option<String>,

    /// `auto`, `cuda` or `cpu` [default: auto]
    #[arg(long)]
    backend: Option<String>,

    /// Which GPU, counted from 0 [default: 0]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    device: Option<String>,

    /// How frames reach the GPU: `auto`, `managed`, `mapped` or `device` [default: auto]
    #[arg(long, value_name = "KIND")]
    memory: Option<String>,

    /// What decodes JPEG frames when the backend is a GPU: `gpu`, `cpu`, or `auto` for the faster one [default: auto]
    #[arg(long, value_name = "KIND")]
    jpeg_decoder: Option<String>,

    /// JPEG quality [default: 85]
    #[arg(long, value_name = "1..100", allow_hyphen_values = true)]
    quality: Option<String>,

    /// Stop after this many frames
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    frames: Option<String>,

    /// Frames a second: paces a file or the demo, thins a live input
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    fps: Option<String>,

    /// Start the input again at its end
    #[arg(long = "loop", value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    looped: Option<String>,

    /// The H.264 encoder: `auto`, `cuda`, `jetson`, `nvenc`, `x264` or `gstreamer` [default: auto]
    #[arg(long, value_name = "KIND")]
    encoder: Option<String>,

    /// Bits a second for each H.264 view, as in `4M` [default: by its size and rate]
    #[arg(long, value_name = "BITS", allow_hyphen_values = true)]
    bitrate: Option<String>,

    /// Seconds between H.264 key frames [default: 1]
    #[arg(long, value_name = "SECONDS", allow_hyphen_values = true)]
    keyframe_interval: Option<String>,

    /// The most frames a second in H.264
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    video_fps: Option<String>,

    /// Pass the input's sound to H.264 outputs: `on`, `off`, or `auto` for a file's but not a camera's [default: auto]
    #[arg(long, value_name = "WHEN")]
    audio: Option<String>,

    /// Keeps changes made through the page or the API over a restart
    #[arg(long, value_name = "FILE")]
    state_file: Option<String>,
}

impl SettingsFlags {
    /// Loads the settings file and the environment afresh, and applies these flags on top.
    pub fn settings(&self) -> Result<Settings> {
        let layer = Layer::new(Origin::Flags)
            .with("input", &self.input)
            .with("lens", &self.lens)
            .with("mount", &self.mount)
            .with("layout", &self.layout)
            .with("view", &self.view)
            .with("output", &self.output)
            .with("rtsp_listen", &self.rtsp_listen)
            .with("discovery", &self.discovery)
            .with("exit_after", &self.exit_after)
            .with("backend", &self.backend)
            .with("device", &self.device)
            .with("memory", &self.memory)
            .with("jpeg_decoder", &self.jpeg_decoder)
            .with("quality", &self.quality)
            .with("frames", &self.frames)
            .with("state_file", &self.state_file)
            .with("encoder", &self.encoder)
            .with("bitrate", &self.bitrate)
            .with("audio", &self.audio)
            .with("keyframe_interval", &self.keyframe_interval)
            .with("video_fps", &self.video_fps)
            .with("fps", &self.fps)
            .with("loop", &self.looped);
        settings::load(self.config.as_deref(), self.access.add_to(layer))
    }
}

// These flags say where HTTP is served and who may use it. This is not a doc comment, because clap would show one as
// the description of each command that includes them.
#[derive(clap::Args, Debug)]
pub struct AccessFlags {
    /// Serve HTTP on this address and port; any but loopback needs a token [default: 127.0.0.1:8080 if there is no output]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,

    /// A file that holds the token that clients must give; WARPLINE_TOKEN takes the token itself
    #[arg(long, value_name = "FILE")]
    token_file: Option<String>,

    /// A file that holds a second token, which may watch but not steer
    #[arg(long, value_name = "FILE")]
    watch_token_file: Option<String>,

    /// Serve the network without a token
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    no_auth: Option<String>,

    /// A host name under which browsers reach this server, such as a proxy's; may repeat
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
}

impl AccessFlags {
    /// Returns whether `--listen` was given.
    pub fn listens(&self) -> bool {
        self.listen.is_some()
    }

    pub fn add_to(&self, layer: Layer) -> Layer {
        layer
            .with("listen", &self.listen)
            .with("token_file", &self.token_file)
            .with("watch_token_file", &self.watch_token_file)
            .with("no_auth", &self.no_auth)
            .with("allow_host", &self.allow_host)
    }
}
