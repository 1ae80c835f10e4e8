//! The `despeckle` GStreamer plugin. `docs/gstreamer.md` is its manual.

#![allow(missing_docs, reason = "plugin_define! makes public items without docs")]

mod despeckle;

use gst::glib;

/// Registering touches no device, so that the plugin loads on any machine.
fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    despeckle::register(plugin)
}

gst::plugin_define!(
    despeckle,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    env!("CARGO_PKG_VERSION"),
    "MIT/X11",
    env!("CARGO_PKG_NAME"),
    env!("CARGO_PKG_NAME"),
    "despeckle"
);
