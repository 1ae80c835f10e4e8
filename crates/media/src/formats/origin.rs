//! What an output keeps of its input.

use std::sync::Arc;

use super::{dicom, stack, still};
use crate::samples::Units;

/// What an output of the input's own kind keeps of it.
#[derive(Clone, Default)]
pub enum Origin {
    #[default]
    Plain,
    Dicom(Arc<dicom::Origin>),
    Stack(Arc<stack::Origin>),
    Stills(still::Files),
}

impl Origin {
    pub fn units(&self) -> Units {
        match self {
            Self::Plain | Self::Stills(_) => Units::default(),
            Self::Dicom(origin) => origin.units(),
            Self::Stack(origin) => origin.units(),
        }
    }

    pub(crate) fn stack(&self) -> Option<&Arc<stack::Origin>> {
        if let Self::Stack(origin) = self { Some(origin) } else { None }
    }
}
