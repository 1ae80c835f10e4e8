//! The families of transfer syntaxes.

use anyhow::{Result, bail};

/// How the pixel data is coded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TransferSyntax {
    Native,
    Rle,
    /// The data tells which of the JPEG processes it is, and more reliably than the UID.
    Jpeg {
        lossy: bool,
    },
    Jpeg2000,
    /// One stream for all the frames, which GStreamer decodes.
    Video,
}

impl TransferSyntax {
    pub fn compressed(uid: &str) -> Result<Self> {
        let process =
            uid.strip_prefix("1.2.840.10008.1.2.4.").map(|rest| rest.trim_end_matches(".1").parse());
        Ok(match process {
            _ if uid == dicom_dictionary_std::uids::RLE_LOSSLESS => Self::Rle,
            Some(Ok(50_u8 | 51 | 53 | 55)) => Self::Jpeg { lossy: true },
            Some(Ok(57 | 70 | 80 | 81)) => Self::Jpeg { lossy: false },
            Some(Ok(90 | 91)) => Self::Jpeg2000,
            Some(Ok(100..=108)) => Self::Video,
            _ => bail!("the transfer syntax {:.64} is not supported", uid.escape_default().to_string()),
        })
    }

    /// Whether it always loses detail.
    pub fn is_lossy(self) -> bool {
        matches!(self, Self::Jpeg { lossy: true } | Self::Video)
    }
}
