//! Tests `Dewarper` as its users call it.

use super::placement::FoundLens;
use super::shared::{Dewarping, Raster};
use super::{Dewarper, Image, Sample};
use crate::backend::Job;
use crate::backend::gpu::driver::Device;
use crate::media::frame::{Layout, PixelFormat, Size};
use crate::media::picture::Encoding;
use crate::testing::outside::need;
use crate::testing::pictures::{psnr, scene};
use crate::testing::reference;
use crate::vision::{ErrorKind, Lens, Mount, Target, View};

fn dewarper(lens: &str, view: &str, target: Target) -> crate::vision::Result<Dewarper> {
    Dewarper::new(&Lens::parse(lens)?, &Mount::parse("ceiling")?, &View::parse(view)?, target)
}

/// Returns a grey picture of 200x160 with a lit circle, whose brightness rises from left to right.
fn circle(radius: f64) -> Vec<u8> {
    let is_lit = |at: u32| (f64::from(at % 200) - 99.5).hypot(f64::from(at / 200) - 79.5) < radius;
    (0..200 * 160).map(|at| if is_lit(at) { 50 + (at % 200) as u8 } else { 0 }).collect()
}

#[test]
fn a_dewarper_follows_its_view_and_the_size_of_its_pictures() {
    let (lens, mount) = (Lens::parse("equidistant,fov=190").unwrap(), Mount::parse("ceiling").unwrap());
    for target in [Some(Target::Cpu), need("gpu", Device::open(0).ok()).map(|_| Target::Cuda(0))].into_iter().flatten()
    {
        let mut dewarper = Dewarper::new(&lens, &mount, &View::new(), target).unwrap();
        for (yaw, sides) in [(30.0, [100, 140]), (-70.0, [140, 90])] {
            let view = View::new().yaw(yaw).size([50, 40]);
            dewarper.set_view(&view).unwrap();
            for side in sides {
                let frame = scene(Layout::packed(PixelFormat::Rgb, Size::new(side, side)), 1);
                let mapping = view.resolve(mount).unwrap().mapping(mount.0, &lens.camera(frame.layout.size).unwrap());
                let (found, size) = dewarper.dewarp(Image::new(&frame.buffer, [side; 2], 3).unwrap()).unwrap();
                assert_eq!(size, [50, 40]);
                assert!(psnr(&found, &reference::render(&frame, &Job { mapping, encoding: Encoding::Rgb })) > 50.0);
            }
        }
    }
}

#[test]
fn a_part_of_a_picture_gives_what_its_copy_gives() {
    let (whole, mut dewarper) = (circle(200.0), dewarper("equidistant", "size=40x30", Target::Cpu).unwrap());
    let copy: Vec<u8> = whole.chunks(200).flat_map(|row| row[30..190].to_vec()).collect();
    let part = Image::with_stride(&whole[30..], [160, 160], 1, 200).unwrap();
    assert_eq!(dewarper.dewarp(part).unwrap(), dewarper.dewarp(Image::new(&copy, [160, 160], 1).unwrap()).unwrap());
}

#[test]
fn auto_finds_the_circle_in_any_range_of_samples() {
    let (bytes, view) = (circle(60.0), "size=40x30,pitch=-40");
    let floats: Vec<f32> = bytes.iter().map(|&byte| f32::from(byte) / 255.0).collect();
    let mut known = dewarper("equidistant,fov=180,radius=60", view, Target::Cpu).unwrap();
    let expected = known.dewarp(Image::new(&bytes, [200, 160], 1).unwrap()).unwrap().0;
    let found =
        dewarper("auto", view, Target::Cpu).unwrap().dewarp(Image::new(&floats, [200, 160], 1).unwrap()).unwrap().0;
    assert!(psnr(&found.iter().map(|value| (value * 255.0).round() as u8).collect::<Vec<_>>(), &expected) > 40.0);
}

#[test]
fn a_remembered_circle_serves_only_pictures_of_its_camera() {
    let (lens, mount, view) = (Lens::parse("auto").unwrap(), Mount::default(), View::new());
    let placed = |bytes: &[u8]| {
        Dewarping::new(&lens, &mount, &view, Image::new(bytes, [200, 160], 1).unwrap().raster()).unwrap()
    };
    let (first, mut shaded) = (placed(&circle(60.0)), circle(60.0));
    shaded[..200 * 25].fill(0);
    assert!(placed(&circle(70.0)) != first && placed(&vec![0; 200 * 160]) != first);
    assert!(placed(&shaded) == first);
}

#[test]
fn a_hot_pixel_does_not_hide_the_circle() {
    let mut wide: Vec<u16> = circle(60.0).into_iter().map(|byte| 4 * u16::from(byte)).collect();
    wide[5 * 200 + 5] = u16::MAX;
    let found = FoundLens::find(&Lens::parse("auto").unwrap(), Image::new(&wide, [200, 160], 1).unwrap().raster());
    let (found, focal) = (found.unwrap(), 60.0 / std::f64::consts::FRAC_PI_2);
    assert!((found.camera.lens.focal[0] / focal - 1.0).abs() < 0.03 && !found.is_unlit());
}

#[test]
fn a_placement_fits_no_other_type_range_or_centre() {
    fn raster<T: Sample>(samples: &[T]) -> Raster<'_> {
        Image::new(samples, [200, 160], 1).unwrap().raster()
    }
    let (lens, bytes) = (Lens::parse("auto").unwrap(), circle(60.0));
    let (mut floats, dim): (Vec<f32>, _) = (bytes.iter().map(|&byte| f32::from(byte)).collect(), [1f32; 200 * 160]);
    let found = FoundLens::find(&lens, raster(&floats)).unwrap();
    assert!(found.fits(raster(&floats)) && !found.fits(raster(&bytes)));
    floats.rotate_right(4);
    assert!(!found.fits(raster(&floats)));
    assert!(!FoundLens::find(&lens, raster(&dim)).unwrap().fits(raster(&dim.map(|value| value * 255.0))));
    assert!(FoundLens::find(&lens, raster(&[0u8; 200 * 160])).unwrap().is_unlit());
}

#[test]
fn wrong_arguments_are_named() {
    let (bytes, mut good) = ([0u8; 12], dewarper("equidistant", "size=4x4", Target::Cpu).unwrap());
    let errors = [
        (Image::new(&bytes, [2, 2], 4).unwrap_err(), "takes 16 samples, not 12"),
        (Image::new(&bytes, [2, 2], 1).unwrap_err(), "takes 4 samples, not 12"),
        (Image::new(&bytes, [2, 2], usize::MAX).unwrap_err(), "1 to 512 channels"),
        (Image::new(&bytes, [0, 2], 3).unwrap_err(), "empty"),
        (Image::with_stride(&bytes, [2, 2], 3, 5).unwrap_err(), "stride of 5"),
        (Image::with_stride(&bytes, [2, 9], 3, usize::MAX).unwrap_err(), "strides"),
        (
            good.dewarp_into(Image::new(&bytes, [2, 2], 3).unwrap(), &mut [0; 47]).unwrap_err(),
            "takes 48 samples, not 47",
        ),
        (good.set_view(&View::new().set("color", "r")).unwrap_err(), "color: "),
        (good.set_view(&View::new().set("sampling", "area")).unwrap_err(), "nearest"),
    ];
    for (error, words) in errors {
        assert!(error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(words), "{error}");
    }
}
