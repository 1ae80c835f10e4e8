//! The `despeckle` element.

mod allocation;
mod cuda_memory;
mod imp;
mod pool;
mod results;
mod settings;
mod state;
mod stats;

use gst::glib;
use gst::prelude::*;

glib::wrapper! {
    pub struct Despeckle(ObjectSubclass<imp::Despeckle>) @extends gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), "despeckle", gst::Rank::NONE, Despeckle::static_type())
}
