//! Frame rates.

/// A frame rate, as in `25`, `29.97` or `30000/1001`.
pub fn parse_fps(text: &str) -> Result<gst::Fraction, String> {
    let (top, bottom) = text.split_once('/').unwrap_or((text, "1"));
    let rate = top.parse::<f64>().ok().zip(bottom.parse::<f64>().ok()).map(|(top, bottom)| top / bottom);
    let rate = rate.filter(|rate| (0.01..=1000.0).contains(rate)).and_then(gst::Fraction::approximate_f64);
    rate.ok_or_else(|| "expected a rate from 0.01 to 1000, as in 25 or 30000/1001".to_owned())
}

#[cfg(test)]
mod tests {
    use despeckle_mutants as mutants;

    use super::*;

    #[test]
    fn whatever_parses_is_within_the_limits() {
        let rates: Vec<_> = mutants::of_text("30000/1001").filter_map(|text| parse_fps(&text).ok()).collect();
        assert!(rates.len() > 50 && rates.iter().all(|&fps| (0.009..1001.0).contains(&crate::as_f64(fps))));
    }
}
