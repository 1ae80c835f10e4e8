//! The colours that the tissue itself has, so that Doppler can be told from a tinted map.

use super::SLACK;
use crate::frame::{NEUTRAL, Picture};
use crate::scene::{Area, spread_evenly};

/// Places that are tried in a measurement.
const PLACES: usize = 600;
/// Darker pixels say nothing of the tint.
const LIT: u8 = 32;
/// No map's chroma is further from grey than this.
const STRONGEST: i32 = 48;

/// The lowest and highest value of each chroma component in tissue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tint(pub(super) [[u8; 2]; 2]);

impl Tint {
    const GREY: Self = Self([[NEUTRAL; 2]; 2]);
    const ANY: Self = Self([[0, u8::MAX]; 2]);

    /// In a photograph that has much colour, none of it is Doppler.
    pub fn measure(picture: &Picture<'_>, area: &Area, is_photograph: bool) -> Self {
        let Some([across, down]) = picture.chroma_shift() else { return Self::GREY };
        let (plane, mut chroma) = (picture.input(), Vec::with_capacity(PLACES));
        for [x, y] in spread_evenly([area.rect.width, area.rect.height]).take(PLACES) {
            let (column, row) = (area.rect.x + x, area.rect.y + y * area.row_step);
            if area.mask_row(y).is_none_or(|mask| mask[x] == 1) && plane.level(column, row) >= LIT {
                let (mut u, mut v) = ([0], [0]);
                picture.read_chroma(column >> across, row >> down, [&mut u, &mut v]);
                chroma.push([u[0], v[0]]);
            }
        }
        let beyond = |slack: u8| chroma.iter().filter(|&&[u, v]| Self::GREY.distance(u, v) > slack).count();
        if is_photograph && 4 * beyond(SLACK) > chroma.len() {
            return Self::ANY;
        }
        // A tinted map colours all the tissue, and the more the brighter it is. Doppler leaves some grey.
        if 4 * beyond(1) <= 3 * chroma.len() {
            return Self::GREY;
        }
        let limits = [0, 1].map(|component| {
            chroma.sort_unstable_by_key(|pair| pair[component]);
            let quartile = |n: usize| i32::from(chroma[n * chroma.len() / 4][component]) - i32::from(NEUTRAL);
            let cast = Some(quartile(2)).filter(|cast| cast.abs() <= STRONGEST)?;
            let noise = (quartile(3) - quartile(1) - cast.abs() / 2).clamp(0, SLACK.into());
            let limits = [5 * cast.min(0) / 2 - noise, 5 * cast.max(0) / 2 + noise];
            Some(limits.map(|limit| (limit + i32::from(NEUTRAL)).clamp(0, 255) as u8))
        });
        limits[0].zip(limits[1]).map_or(Self::GREY, |limits| Self(limits.into()))
    }

    /// This tint, unless `fresh` clearly differs. A limit that wandered would make marks flicker.
    #[must_use]
    pub fn or_changed(self, fresh: Self) -> Self {
        let mut limits = self.0.as_flattened().iter().zip(fresh.0.as_flattened());
        if limits.any(|(old, new)| old.abs_diff(*new) > 5) { fresh } else { self }
    }

    /// How far a chroma is outside the limits.
    #[inline(always)]
    pub(super) fn distance(self, u: u8, v: u8) -> u8 {
        let beyond =
            |value: u8, [low, high]: [u8; 2]| low.saturating_sub(value).max(value.saturating_sub(high));
        beyond(u, self.0[0]).max(beyond(v, self.0[1]))
    }
}
