//! A progress bar, shown only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar that runs to `total`, or a spinner if that is unknown. It vanishes when dropped.
pub(super) fn bar(name: &std::path::Path, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{prefix} {wide_bar} {percent:>3}%  {msg}, {eta} left"),
        None => (ProgressBar::new_spinner(), "{prefix} {spinner} {msg}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are well formed");
    let name = name.file_name().unwrap_or_default().to_string_lossy().into_owned();
    bar.with_style(style).with_prefix(name).with_finish(ProgressFinish::AndClear)
}
