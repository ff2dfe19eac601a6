//! The sweep's cases. Each differs from the plain view in one thing, and in what that thing needs to be in sight.

use crate::media::frame::PixelFormat::{Grey, Nv12, Rgb, Uyvy, Yuv420, Yuv422, Yuv444, Yuyv};
use crate::media::frame::{Colour, Layout, Matrix, PixelFormat, Range, Size};
use crate::media::picture::Encoding;
use crate::settings::DEFAULT_QUALITY;

/// How a case's frames are stored.
#[derive(Clone, Copy)]
pub enum Storage {
    Aligned(PixelFormat),
    /// 4:2:0 without padding, at a width that a GPU's texture units cannot read.
    Packed,
    /// Aligned 4:2:0 in another colour space than JPEG's.
    Coloured(Matrix, Range),
}

impl Storage {
    pub fn layout(self, size: Size) -> Layout {
        match self {
            Self::Aligned(format) => Layout::aligned(format, size),
            Self::Packed => Layout::packed(Yuv420, Size::new((size.width / 32).max(1) * 32 - 2, size.height)),
            Self::Coloured(matrix, range) => Layout::aligned(Yuv420, size).with_colour(Colour::Ycc(matrix, range)),
        }
    }
}

/// One thing to time. The lens, the mount and the view are specs, as users type them.
#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    /// `{focal}` stands for the plain lens's focal length in pixels, which depends on the frame's size.
    pub lens: &'static str,
    pub mount: &'static str,
    pub view: &'static str,
    pub storage: Storage,
    /// Without an encoding no picture is made, so the view is only measured.
    pub encoding: Option<Encoding>,
    pub is_moving: bool,
}

/// A flat 90° view at 1080p, half way between the horizon and the lens's axis, from 4:2:0 to JPEG.
pub const PLAIN: Case = Case {
    name: "plain",
    lens: "equidistant,fov=190",
    mount: "ceiling",
    view: "fov=90",
    storage: Storage::Aligned(Yuv420),
    encoding: Some(Encoding::Jpeg { quality: DEFAULT_QUALITY }),
    is_moving: false,
};

pub const CASES: &[Case] = &[
    lens("lens equisolid", "equisolid,fov=190"),
    lens("lens stereographic", "stereographic,fov=190"),
    lens("lens orthographic", "orthographic,fov=180"),
    lens("lens kb", "kb,fov=190,k1=0.036,k2=-0.026,k3=0.0056,k4=-0.0011"),
    lens("lens omni", "omni,fov=190,xi=1.6,k1=-0.05,k2=0.02,p1=0.0005,p2=-0.0003"),
    lens("lens ds", "ds,fov=190,xi=-0.2,alpha=0.6"),
    lens("lens eucm", "eucm,fov=190,alpha=0.6,beta=1.1"),
    lens("lens ocam", "ocam,fx={focal},a0=1.5708,a1=1,a11=1e-8"),
    on_wall("lens pinhole", "pinhole,fov=120", "fov=90"),
    on_wall("lens radtan", "radtan,fov=110,k1=-0.05,k2=0.005,p1=0.0005,p2=-0.0003", "fov=90"),
    on_wall("lens dual", "dual,fov=195", "fov=90"),
    on_wall("lens dual, across the seam", "dual,fov=195", "yaw=90"),
    on_wall("lens equirect", "equirect", "fov=90"),
    on_wall("lens equirect, across the seam", "equirect", "yaw=180"),
    view("projection cylindrical", "projection=cylindrical"),
    view("projection equirect", "projection=equirect"),
    view("projection stereographic", "projection=stereographic"),
    view("projection fisheye", "projection=fisheye"),
    view("projection polar", "projection=polar"),
    view("projection source", "projection=source,size=1440x1440"),
    view("projection rectified", "projection=rectified,size=1440x1440"),
    view("size 3840x2160", "size=3840x2160"),
    view("size 1280x720", "size=1280x720"),
    view("size 640x360", "size=640x360"),
    view("size 320x180", "size=320x180"),
    view("fov 10", "fov=10"),
    view("fov 40", "fov=40"),
    view("fov 120", "fov=120"),
    view("fov 160", "fov=160"),
    view("bicubic", "sampling=bicubic"),
    view("bicubic, fov 40", "sampling=bicubic,fov=40"),
    view("at the rim", "pitch=-10"),
    moving("moving", "fov=90"),
    moving("moving, at the rim", "pitch=-10"),
    moving("moving, 640x360", "size=640x360"),
    view("levels", "levels=auto"),
    Case { encoding: None, ..view("measuring alone", "measure=true") },
    output("output yuv420", Encoding::Yuv420),
    output("output nv12, to BT.709", Encoding::Nv12),
    output("output rgb", Encoding::Rgb),
    input("input yuv422", Storage::Aligned(Yuv422)),
    input("input yuv444", Storage::Aligned(Yuv444)),
    input("input nv12", Storage::Aligned(Nv12)),
    input("input yuyv", Storage::Aligned(Yuyv)),
    input("input uyvy", Storage::Aligned(Uyvy)),
    input("input grey", Storage::Aligned(Grey)),
    input("input rgb", Storage::Aligned(Rgb)),
    input("input yuv420, unaligned rows", Storage::Packed),
    input("input range=limited", Storage::Coloured(Matrix::Bt601, Range::Limited)),
    input("input matrix=bt709", Storage::Coloured(Matrix::Bt709, Range::Full)),
];

const fn lens(name: &'static str, lens: &'static str) -> Case {
    Case { name, lens, ..PLAIN }
}

/// These lenses are not hung from ceilings, and the narrow ones would leave much of the plain view black.
const fn on_wall(name: &'static str, lens: &'static str, view: &'static str) -> Case {
    Case { name, lens, view, mount: "wall", ..PLAIN }
}

const fn view(name: &'static str, view: &'static str) -> Case {
    Case { name, view, ..PLAIN }
}

const fn moving(name: &'static str, view: &'static str) -> Case {
    Case { name, view, is_moving: true, ..PLAIN }
}

const fn output(name: &'static str, encoding: Encoding) -> Case {
    Case { name, encoding: Some(encoding), ..PLAIN }
}

const fn input(name: &'static str, storage: Storage) -> Case {
    Case { name, storage, ..PLAIN }
}
