//! The errors that callers tell apart, and the guard that turns a decoder's panic into an error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Result, bail};

/// A fault after which the frames before it are still good.
#[derive(Debug, thiserror::Error)]
#[error("{0}; --salvage keeps what can be read")]
pub(crate) struct Damaged(pub String);

/// A sound file of another kind, such as a report or a recording of speech. An archive skips it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoPicture(pub String);

/// Runs another crate's decoder. If it panics on bad data, that is an error like any other, and
/// nothing is printed. The decoder must not be used after an error.
pub(crate) fn catch_panic<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local!(static QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !QUIET.get() {
                usual(panic);
            }
        }));
    });
    QUIET.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    QUIET.set(false);
    outcome.unwrap_or_else(|_| bail!("the compressed data is malformed"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_decoder_that_panics_gives_an_error() {
        let error = super::catch_panic::<()>(|| panic!("out of bounds")).unwrap_err();
        assert_eq!(error.to_string(), "the compressed data is malformed");
    }
}
