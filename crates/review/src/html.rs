//! The fixed parts of both kinds of page, and the way that data gets into them.

use std::fmt::Display;

use serde_json::Value;

/// Of the data in a page.
pub(super) const VERSION: u64 = 1;

/// Ends any block of data.
pub(super) const END: &str = "</script>";

pub(super) const CLIP: Template = Template {
    body: include_str!("web/clip.html"),
    style: include_str!("web/clip.css"),
    script: concat!(
        include_str!("web/reel.js"),
        include_str!("web/outline.js"),
        include_str!("web/probe.js"),
        include_str!("web/viewer.js"),
        include_str!("web/plots.js"),
        include_str!("web/clip.js")
    ),
};

pub(super) const INDEX: Template = Template {
    body: include_str!("web/index.html"),
    style: include_str!("web/index.css"),
    script: concat!(include_str!("web/selection.js"), include_str!("web/index.js")),
};

/// All of a page that comes before its data.
pub(super) struct Template {
    body: &'static str,
    style: &'static str,
    script: &'static str,
}

impl Display for Template {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { body, style, script } = self;
        let shared_style = concat!(include_str!("web/theme.css"), include_str!("web/shared.css"));
        let shared_script = concat!(include_str!("web/shared.js"), include_str!("web/flags.js"));
        // A module runs once the whole file is parsed, so it finds the data that follows it.
        writeln!(out, "{}<style>\n{shared_style}{style}</style>", include_str!("web/head.html"))?;
        writeln!(out, "{body}<script type=\"module\">\n{shared_script}{script}</script>")
    }
}

/// Begins a block of data, which the browser neither runs nor shows.
pub(super) fn begin(name: &str) -> String {
    format!("<script type=\"text/plain\" class=\"{name}\">")
}

/// JSON on one line, with no `<`: nothing else can end a block, or change how it is parsed.
pub(super) fn inert(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

/// A whole block, on a line of its own.
pub(super) fn block(name: &str, value: &Value) -> String {
    format!("{}{}{END}\n", begin(name), inert(value))
}

/// The inverse of [`block`].
pub(super) fn parse_block(name: &str, line: &str) -> Option<Value> {
    serde_json::from_str(line.strip_prefix(&begin(name))?.strip_suffix(END)?).ok()
}
