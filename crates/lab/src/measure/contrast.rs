//! Contrast and speckle in chosen patches of a picture. These need no reference picture.

/// The grey levels in a patch.
pub struct PatchStats {
    pub mean: f64,
    variance: f64,
    /// The share of the pixels at each whole level.
    shares: [f64; 256],
}

impl PatchStats {
    /// `None` when there are no levels.
    pub fn of(levels: &[f32]) -> Option<Self> {
        let (count, levels) = (levels.len() as f64, || levels.iter().copied().map(f64::from));
        let mean = levels().sum::<f64>() / count;
        let mut shares = [0.0; 256];
        levels().for_each(|level| shares[level.round() as usize] += 1.0 / count);
        let variance = levels().map(|level| (level - mean).powi(2)).sum::<f64>() / count;
        (count > 0.0).then_some(Self { mean, variance, shares })
    }

    /// The equivalent number of looks, mean² / variance. `None` for a flat patch.
    pub fn enl(&self) -> Option<f64> {
        (self.variance > 0.0).then(|| self.mean * self.mean / self.variance)
    }

    /// The difference of the means over the root of the summed variances. `None` if both are flat.
    pub fn cnr(&self, other: &Self) -> Option<f64> {
        let variance = self.variance + other.variance;
        (variance > 0.0).then(|| (self.mean - other.mean).abs() / variance.sqrt())
    }

    /// One less the overlap of the two histograms (Rodriguez-Molares et al., 2020).
    pub fn gcnr(&self, other: &Self) -> f64 {
        (1.0 - self.shares.iter().zip(other.shares).map(|(a, b)| a.min(b)).sum::<f64>()).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measures_match_their_definitions() {
        let (a, b) =
            (PatchStats::of(&[10.0, 20.0]).unwrap(), PatchStats::of(&[20.0, 20.0, 20.0, 60.0]).unwrap());
        assert_eq!((a.enl(), b.enl()), (Some(9.0), Some(3.0)));
        assert_eq!(a.cnr(&b), Some(15.0 / 325_f64.sqrt()));
        assert_eq!((a.gcnr(&b), a.gcnr(&a)), (0.5, 0.0));
    }

    #[test]
    fn flat_and_empty_patches_have_no_ratios() {
        let (black, white) = (PatchStats::of(&[0.0]).unwrap(), PatchStats::of(&[255.0]).unwrap());
        assert_eq!((black.enl(), black.cnr(&white), black.gcnr(&white)), (None, None, 1.0));
        assert!(PatchStats::of(&[]).is_none());
    }
}
