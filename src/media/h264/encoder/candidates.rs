//! Lists the encoders that are worth trying on this machine, in the order in which `auto` tries them.

use super::kind::EncoderKind;
use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::os::board::Board;
use crate::os::child::GST_LAUNCH;
use crate::os::dylib::has_windows_video_encoder;
use crate::os::root::Root;

/// An encoder to try, and the result of checking a view's size against its limits.
pub type Candidate = (EncoderKind, Result<()>);

/// Lists the encoders to try, best first. `has_gpu` says whether the views are rendered by the CUDA backend.
/// It fails if the settings ask for something that no encoder can do.
pub fn list(root: &Root, requested: Option<EncoderKind>, size: Option<Size>, has_gpu: bool) -> Result<Vec<Candidate>> {
    let board = Board::read(root);
    if requested == Some(EncoderKind::Jetson) && board.is_orin_nano() {
        return Err(Error::invalid("an Orin Nano has no H.264 encoder; use encoder = auto, cuda or x264"));
    }
    let may_pass_over = |kind| match kind {
        EncoderKind::Cuda | EncoderKind::Nvenc => true,
        // Without our own encoder, every small view would silently move to a Jetson's CPU, which is far slower.
        EncoderKind::Jetson => has_gpu,
        EncoderKind::X264 | EncoderKind::GstreamerX264 => false,
    };
    let with_size_check = |kind: EncoderKind| match size.map_or(Ok(()), |size| kind.check_size(size)) {
        Err(error) if requested.is_some() || !may_pass_over(kind) => Err(error),
        size_check => Ok((kind, size_check)),
    };
    let kinds = requested.map_or_else(|| automatic_order(root, &board, has_gpu), |kind| vec![kind]);
    kinds.into_iter().map(with_size_check).collect()
}

/// Refuses what `choose` would refuse as a wrong setting, without starting an encoder.
pub fn check(requested: Option<EncoderKind>, size: Option<Size>, has_gpu: bool) -> Result<()> {
    list(&Root::live(), requested, size, has_gpu).map(drop)
}

/// A Jetson's encoder comes before ours, because it leaves that small GPU free. A card's comes after, because its
/// driver limits the number of streams. An Orin Nano has no encoder, and asking for it has hung the board.
fn automatic_order(root: &Root, board: &Board, has_gpu: bool) -> Vec<EncoderKind> {
    let has_card = !board.is_jetson() && ["/dev/nvidiactl", "/dev/dxg"].iter().any(|node| root.exists(node));
    let kinds = [
        (EncoderKind::Jetson, board.has_hardware_encoder()),
        (EncoderKind::Cuda, has_gpu),
        (EncoderKind::Nvenc, has_card || has_windows_video_encoder()),
        (EncoderKind::X264, true),
        (EncoderKind::GstreamerX264, GST_LAUNCH.is_supported()),
    ];
    kinds.into_iter().filter_map(|(kind, is_there)| is_there.then_some(kind)).collect()
}

#[cfg(test)]
mod tests {
    use super::EncoderKind::{Cuda, Jetson, Nvenc, X264};
    use super::*;

    #[test]
    fn the_machine_the_backend_and_the_size_decide_which_encoder_is_asked_first() {
        let xavier = ("Jetson-AGX", "nvidia,p2972-0000\0nvidia,tegra194");
        let nano = (
            "NVIDIA Jetson Orin Nano Developer Kit",
            "nvidia,p3768-0000+p3767-0005\0nvidia,p3767-0005\0nvidia,tegra234",
        );
        let (desktop, pi) = (("", ""), ("Raspberry Pi 4", "brcm,bcm2711"));
        for ((model, compatible), has_gpu, width, first) in [
            (xavier, true, 640, Some(Jetson)),
            (xavier, true, 158, Some(Cuda)),
            (xavier, true, 642, Some(Cuda)),
            (xavier, true, 4100, Some(X264)),
            (xavier, true, 641, None),
            (xavier, false, 640, Some(Jetson)),
            (xavier, false, 642, None),
            (nano, true, 640, Some(Cuda)),
            (nano, false, 640, Some(X264)),
            (desktop, true, 4096, Some(Cuda)),
            (desktop, true, 4098, Some(X264)),
            (desktop, true, 14, None),
            (desktop, false, 640, Some(Nvenc)),
            (pi, false, 640, Some(X264)),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let tree = folder.path().join("proc/device-tree");
            std::fs::create_dir_all(&tree).unwrap();
            std::fs::write(tree.join("model"), model).unwrap();
            std::fs::write(tree.join("compatible"), compatible).unwrap();
            if model.is_empty() {
                std::fs::create_dir_all(folder.path().join("dev/nvidiactl")).unwrap();
            }
            let listed = list(&Root::at(folder.path()), None, Some(Size::new(width, 480)), has_gpu).ok();
            let found = listed.and_then(|list| list.into_iter().find(|(_, fits)| fits.is_ok())).map(|(kind, _)| kind);
            assert_eq!(found, first, "{model}, {has_gpu}, {width}");
        }
    }
}
