//! Notices a file that was cut short. Demuxers take the cut for a normal end, so the sizes that a
//! container declares are checked against the file's length.

use std::fs::File;
use std::io;

use super::layout::{Layout, asf_object, ebml_element, flv_tag, head_at, ogg_page, riff_chunk};

/// Whether the file ends inside something that it declares, from the outermost element at `at` on.
pub(super) fn is_truncated(file: &File, len: u64, layout: Layout, mut at: u64) -> io::Result<bool> {
    let measure = match layout {
        Layout::Riff => riff_chunk,
        Layout::Matroska => ebml_element,
        Layout::Flv => flv_tag,
        Layout::Asf => asf_object,
        Layout::Bare => return Ok(false),
        // Some recorders pad the end of the file.
        Layout::Transport { size } | Layout::Dv { size } => {
            return Ok(head_at(file, len - len % size, len)?.iter().any(|&byte| byte != 0));
        }
        Layout::Ogg => ogg_page,
        Layout::Elements { measure, .. } => measure,
    };
    while at < len {
        let Some(size) = measure(&head_at(file, at, len)?) else { return Ok(false) };
        at = at.saturating_add(size);
    }
    Ok(at > len)
}
