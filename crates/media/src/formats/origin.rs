//! What an output keeps of its input.

use std::sync::Arc;

use super::{dicom, stack, still};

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
    pub(crate) fn stack(&self) -> Option<&Arc<stack::Origin>> {
        if let Self::Stack(origin) = self { Some(origin) } else { None }
    }
}
