//! Sizes and frame rates, as users write them.

use std::str::FromStr;

use crate::frame::check_size;

/// As in `640x480`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub width: usize,
    pub height: usize,
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let sides = text
            .split_once(['x', 'X'])
            .and_then(|(width, height)| width.parse().ok().zip(height.parse().ok()));
        let (width, height) = sides.ok_or("expected WIDTHxHEIGHT, as in 640x480")?;
        check_size(width, height).map_err(|error| error.to_string())?;
        Ok(Self { width, height })
    }
}

/// A frame rate, as in `25`, `29.97` or `30000/1001`.
pub(crate) fn parse_fps(text: &str) -> Result<gst::Fraction, String> {
    let (top, bottom) = text.split_once('/').unwrap_or((text, "1"));
    let rate = top.parse::<f64>().ok().zip(bottom.parse::<f64>().ok()).map(|(top, bottom)| top / bottom);
    let rate = rate.filter(|rate| (0.01..=1000.0).contains(rate)).and_then(gst::Fraction::approximate_f64);
    rate.ok_or_else(|| "expected a rate from 0.01 to 1000, as in 25 or 30000/1001".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutants;

    #[test]
    fn whatever_parses_is_within_the_limits() {
        let sizes: Vec<Size> = mutants::of_text("1920x1080").filter_map(|text| text.parse().ok()).collect();
        assert!(sizes.len() > 50 && sizes.iter().all(|size| check_size(size.width, size.height).is_ok()));
        let rates: Vec<_> = mutants::of_text("30000/1001").filter_map(|text| parse_fps(&text).ok()).collect();
        assert!(
            rates.len() > 50 && rates.iter().all(|&fps| (0.009..1001.0).contains(&crate::media::as_f64(fps)))
        );
    }
}
