//! Checks.

/// `lanes` has one device.
pub(super) fn checks(_lanes: &crate::Lanes) -> Vec<super::Check> {
    Vec::new()
}
