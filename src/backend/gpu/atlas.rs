//! The atlas: one grey picture on the device that holds every level of a frame's pyramid but the first.

use super::driver::LentFrame;
use crate::media::frame::{Component, Layout, PixelFormat, Size};
use crate::optics::geometry::MAX_LEVEL;

/// Each component takes a band of rows, with level 1 on the left and the deeper levels below one another on its right.
#[derive(Clone, Copy)]
pub struct AtlasLayout {
    pub picture: Layout,
    /// The x and y at which each level of each component starts.
    pub origins: [[[u16; 2]; MAX_LEVEL + 1]; 3],
}

impl AtlasLayout {
    pub fn new(frame: &Layout) -> Self {
        // The kernels write whole words, so each level's rows are padded to four samples.
        let padded = |level: usize| frame.size.width.div_ceil(1 << level).next_multiple_of(4);
        let (mut origins, mut top) = ([[[0; 2]; MAX_LEVEL + 1]; 3], 0);
        for (origins, part) in origins.iter_mut().zip(frame.components()) {
            origins[1] = [0, top as u16];
            let mut bottom = top;
            for (level, origin) in origins.iter_mut().enumerate().skip(2) {
                *origin = [padded(1) as u16, bottom as u16];
                bottom += part.size.height.div_ceil(1 << level);
            }
            top = bottom.max(top + part.size.height.div_ceil(2));
        }
        Self { picture: Layout::aligned(PixelFormat::Grey, Size::new(padded(1) + padded(2), top)), origins }
    }

    /// Returns where one level of a component lies, given the level before it.
    pub fn halved(&self, component: usize, level: usize, former: &Component) -> Component {
        let ([x, y], stride) = (self.origins[component][level].map(usize::from), self.picture.planes()[0].stride);
        former.halved(y * stride + x, stride)
    }
}

/// The atlas while kernels may use it.
#[derive(Clone, Copy)]
pub struct LentAtlas<'work> {
    pub memory: LentFrame<'work>,
    pub layout: AtlasLayout,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::limits::MAX_SIDE;

    #[test]
    fn the_padded_levels_lie_within_the_atlas_and_apart() {
        for (width, height) in [(1, 1), (5, 3), (97, 81), (1, MAX_SIDE), (MAX_SIDE, 1)] {
            for format in PixelFormat::ALL {
                let frame = Layout::packed(format, Size::new(width, height));
                let atlas = AtlasLayout::new(&frame);
                let mut taken = vec![false; atlas.picture.byte_len()];
                for (index, mut part) in frame.components().enumerate() {
                    for level in 1..=MAX_LEVEL {
                        part = atlas.halved(index, level, &part);
                        for start in (0..part.size.height as usize).map(|row| part.offset + row * part.stride) {
                            let row = &mut taken[start..][..part.size.width.next_multiple_of(4) as usize];
                            assert!(start % 4 == 0 && !row.contains(&true), "{frame:?}");
                            row.fill(true);
                        }
                    }
                }
            }
        }
    }
}
