//! What every GStreamer pipeline here needs: elements by name, and errors in plain words.
//!
//! Pipelines are put together element by element, so a path is never parsed as pipeline syntax.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use gst::prelude::*;
use parking_lot::Mutex;

use crate::error::NoPicture;

/// Carries [`NoPicture`] over the bus. GStreamer's own elements have no use for this code.
const NO_PICTURE: gst::LibraryError = gst::LibraryError::TooLazy;

/// The Debian and Ubuntu package that has an element, or that decodes a media type.
fn package(name: &str) -> &'static str {
    const BASE: &[&str] = &[
        "app",
        "decodebin",
        "uridecodebin",
        "videoconvert",
        "videoscale",
        "audio",
        "opus",
        "vorbis",
        "theora",
        "ogg",
    ];
    const BAD: &[&str] = &["mpegts", "tsdemux", "h264parse", "h265parse", "av1", "srt", "mxf"];
    let bare = name.rsplit('/').next().unwrap_or(name).trim_start_matches("x-");
    let among = |prefixes: &[&str]| prefixes.iter().any(|prefix| bare.starts_with(prefix));
    match () {
        () if among(&["x264enc", "ms-asf"]) => "gstreamer1.0-plugins-ugly",
        () if among(BASE) => "gstreamer1.0-plugins-base",
        () if among(BAD) => "gstreamer1.0-plugins-bad",
        () if among(&["quicktime", "matroska", "webm", "msvideo", "vp8", "vp9", "jpeg", "flv"]) => {
            "gstreamer1.0-plugins-good"
        }
        () if among(&["avenc", "avdec"]) || name.contains('/') => "gstreamer1.0-libav",
        () => "gstreamer1.0-plugins-good",
    }
}

/// How to get what `name` needs, unless its package is there already.
fn advice(name: &str) -> String {
    let package = package(name);
    let one_of_its_plugins = match package.rsplit('-').next() {
        Some("base") => "audioconvert",
        Some("good") => "autodetect",
        Some("bad") => "videoparsersbad",
        Some("ugly") => "asf",
        _ => "libav",
    };
    let is_installed = gst::Registry::get().find_plugin(one_of_its_plugins).is_some();
    if is_installed { String::new() } else { format!("; install the package {package}") }
}

/// Makes an element. Properties are given as text.
pub fn element(name: &str, properties: &[(&str, &str)]) -> Result<gst::Element> {
    if gst::ElementFactory::find(name).is_none() {
        bail!("GStreamer has no {name} element{}", advice(name));
    }
    let element = gst::ElementFactory::make(name).build()?;
    for (key, text) in properties {
        let value = element
            .find_property(key)
            .and_then(|spec| gst::glib::Value::deserialize_with_pspec(text, &spec).ok());
        element.set_property_from_value(
            key,
            &value.with_context(|| format!("this GStreamer's {name} does not take {key}={text}"))?,
        );
    }
    Ok(element)
}

/// A `filesrc` or `filesink`. A URI carries any path, even one that is not UTF-8.
pub fn file_element(name: &str, path: &Path) -> Result<gst::Element> {
    let element = element(name, &[])?;
    let uri = gst::glib::filename_to_uri(std::path::absolute(path)?, None)?;
    element.dynamic_cast_ref::<gst::URIHandler>().context("the element takes no URI")?.set_uri(&uri)?;
    Ok(element)
}

/// As in `video/x-h264`.
pub(crate) fn media_type(caps: &gst::CapsRef) -> &str {
    caps.structure(0).map_or("", |structure| structure.name().as_str())
}

pub(crate) fn missing_decoder(caps: &gst::CapsRef) -> anyhow::Error {
    let name = media_type(caps);
    if name.starts_with("text/")
        || name.starts_with("application/") && !name.contains("ogg") && !name.contains("mxf")
    {
        return anyhow!("it is not a video or a picture ({name})");
    }
    // A demuxer that does not know the codec passes on what the file calls it.
    let fields = caps.structure(0);
    let fourcc = fields.and_then(|fields| fields.get::<i32>("fourcc").ok()).map(i32::to_le_bytes);
    let unknown = fourcc
        .map(|fourcc| fourcc.escape_ascii().to_string())
        .or_else(|| fields?.get::<String>("codec-id").ok())
        .or_else(|| Some(name.split_once("/x-gst-fourcc-")?.1.to_owned()));
    match unknown {
        Some(codec) => {
            anyhow!("GStreamer cannot decode its codec, {codec}; convert it first, as with ffmpeg -c:v ffv1")
        }
        None => anyhow!("GStreamer has no decoder for {name}{}", advice(name)),
    }
}

/// The element inside `decodebin` that one of its pads comes from.
pub(crate) fn origin(pad: &gst::Pad) -> Option<gst::Element> {
    let target = pad.downcast_ref::<gst::GhostPad>().and_then(gst::GhostPad::target);
    target.as_ref().unwrap_or(pad).parent_element()
}

/// Whether `decodebin` is asking about one stream of a file, and not about the file itself.
fn is_stream(pad: &gst::Pad) -> bool {
    origin(pad).and_then(|element| element.factory()).is_some_and(|factory| factory.name() != "typefind")
}

/// Lets `decodebin` go on decoding a stream only while `wanted` says so.
pub(crate) fn decode_while(
    decodebin: &gst::Element,
    wanted: impl Fn(&gst::Caps) -> bool + Send + Sync + 'static,
) {
    decodebin.connect("autoplug-continue", false, move |arguments| {
        let (pad, caps) = (arguments[1].get::<gst::Pad>().ok()?, arguments[2].get::<gst::Caps>().ok()?);
        Some((!is_stream(&pad) || wanted(&caps)).to_value())
    });
}

/// Calls `found` with each pad that `decodebin` adds. Its error goes to the bus.
pub fn on_stream(
    decodebin: &gst::Element,
    found: impl Fn(&gst::Bin, &gst::Pad, &str) -> Result<()> + Send + Sync + 'static,
) {
    decodebin.connect_pad_added(move |decodebin, pad| {
        let caps = pad.current_caps().unwrap_or_else(|| pad.query_caps(None));
        let Some(bin) = decodebin.parent().and_downcast::<gst::Bin>() else { return };
        if let Err(error) = found(&bin, pad, media_type(&caps)) {
            post_error(decodebin, &error);
        }
    });
}

/// If `element` is a video decoder, calls `read` with its stream's id, its caps and its first packet.
pub(crate) fn on_first_packet(
    element: &gst::Element,
    read: impl Fn(String, &gst::CapsRef, &[u8]) + Send + Sync + 'static,
) {
    let Some(input) = element.static_pad("sink").filter(|_| element.is::<gst_video::VideoDecoder>()) else {
        return;
    };
    input.add_probe(gst::PadProbeType::BUFFER, move |pad, probe| {
        let packet = probe.buffer().and_then(|packet| packet.map_readable().ok());
        if let (Some(stream), Some(caps), Some(packet)) = (pad.stream_id(), pad.current_caps(), packet) {
            read(stream.into(), &caps, &packet);
        }
        gst::PadProbeReturn::Remove
    });
}

/// Replaces the caps that pass `pad`, where `edit` gives others.
pub(crate) fn edit_caps(
    pad: &gst::Pad,
    edit: impl Fn(&gst::CapsRef) -> Option<gst::Caps> + Send + Sync + 'static,
) {
    pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, move |_, probe| {
        if let Some(gst::EventView::Caps(event)) = probe.event().map(|event| event.view())
            && let Some(caps) = edit(event.caps())
        {
            probe.data = Some(gst::PadProbeData::Event(gst::event::Caps::new(&caps)));
        }
        gst::PadProbeReturn::Ok
    });
}

pub(crate) fn is_a(element: &gst::Element, name: &str) -> bool {
    element.factory().is_some_and(|factory| factory.name() == name)
}

pub fn post_error(element: &gst::Element, error: &anyhow::Error) {
    let code = if error.is::<NoPicture>() { NO_PICTURE } else { gst::LibraryError::Settings };
    gst::element_error!(element, code, ("{error:#}"));
}

/// Adds `elements` to `bin`, linked in a row.
pub fn add_row(bin: &gst::Bin, elements: &[impl AsRef<gst::Element>]) -> Result<()> {
    bin.add_many(elements)?;
    Ok(elements.windows(2).try_for_each(|pair| pair[0].as_ref().link(pair[1].as_ref()))?)
}

/// Adds `elements` to a running `bin`, in a row from `from` and, if given, up to `to`.
pub(crate) fn attach(
    bin: &gst::Bin,
    from: &gst::Pad,
    elements: &[gst::Element],
    to: Option<&gst::Pad>,
) -> Result<()> {
    let pad = |element: Option<&gst::Element>, name| {
        element.and_then(|e| e.static_pad(name)).context("a pad is missing")
    };
    add_row(bin, elements)?;
    if let Some(to) = to {
        pad(elements.last(), "src")?.link(to)?;
    }
    elements.iter().rev().try_for_each(|element| element.sync_state_with_parent())?;
    from.link(&pad(elements.first(), "sink")?)?;
    Ok(())
}

/// Swallows a stream that is not wanted.
pub fn discard(bin: &gst::Bin, pad: &gst::Pad) -> Result<()> {
    let sink = element("fakesink", &[("sync", "false"), ("async", "false")])?;
    // The pipeline ends only when all its sinks have, so one whose stream is taken away must end then.
    sink.static_pad("sink").context("a pad is missing")?.connect_unlinked(|input, _| {
        input.send_event(gst::event::Eos::new());
    });
    attach(bin, pad, &[sink], None)
}

fn has_given_no_format(object: &gst::Object) -> bool {
    let output =
        object.downcast_ref::<gst_video::VideoDecoder>().and_then(|decoder| decoder.static_pad("src"));
    output.is_some_and(|pad| !pad.has_current_caps())
}

/// An error message from the bus, in plain words.
pub(crate) fn explain(message: &gst::message::Error) -> anyhow::Error {
    let error = message.error();
    // The last line of the details is the cause; those before it are places in the source code.
    let detail =
        message.debug().and_then(|debug| debug.split_once('\n').map(|(_, rest)| rest.replace('\n', " ")));
    match detail {
        _ if error.matches(gst::StreamError::TypeNotFound) || error.matches(gst::StreamError::WrongType) => {
            anyhow!("it is not a video or a picture")
        }
        // This is how FFmpeg's decoders fail on a format that GStreamer has no name for.
        _ if error.matches(gst::ResourceError::Failed) && message.src().is_some_and(has_given_no_format) => {
            anyhow!(
                "GStreamer cannot decode its pixel format; convert it first, as with ffmpeg -c:v ffv1 -pix_fmt gray16le"
            )
        }
        _ if error.matches(NO_PICTURE) => NoPicture(error.message().to_owned()).into(),
        _ if error.matches(gst::ResourceError::NoSpaceLeft) => anyhow!("no space is left on the disk"),
        Some(detail) => anyhow!("{} ({})", error.message().trim_end_matches('.'), detail.trim()),
        None => anyhow!("{}", error.message().trim_end_matches('.')),
    }
}

/// A pipeline that is shut down when dropped.
pub struct Pipeline {
    pub bin: gst::Pipeline,
    pub bus: gst::Bus,
    /// A pipeline that fails to start flushes its bus, and the cause with it.
    first_error: Arc<Mutex<Option<anyhow::Error>>>,
}

impl Pipeline {
    pub fn new() -> Result<Self> {
        let bin = gst::Pipeline::new();
        let (bus, first_error) =
            (bin.bus().context("a pipeline has no bus")?, Arc::<Mutex<Option<_>>>::default());
        let noted = first_error.clone();
        bus.set_sync_handler(move |_, message| {
            if let gst::MessageView::Error(error) = message.view() {
                noted.lock().get_or_insert_with(|| explain(error));
            }
            gst::BusSyncReply::Pass
        });
        Ok(Self { bin, bus, first_error })
    }

    /// Adds `elements`, linked in a row.
    pub fn add_row(&self, elements: &[&gst::Element]) -> Result<()> {
        add_row(self.bin.upcast_ref(), elements)
    }

    pub fn enter(&self, state: gst::State) -> Result<gst::StateChangeSuccess> {
        self.bin
            .set_state(state)
            .map_err(|error| self.first_error.lock().take().unwrap_or_else(|| error.into()))
    }

    pub fn play(&self) -> Result<()> {
        self.enter(gst::State::Playing).map(drop)
    }

    /// Waits up to `timeout` for the end of the stream, and says whether it came.
    pub fn wait(&self, timeout: gst::ClockTime) -> Result<bool> {
        let message = self.bus.timed_pop_filtered(timeout, &[gst::MessageType::Error, gst::MessageType::Eos]);
        match message.as_ref().map(|message| message.view()) {
            Some(gst::MessageView::Error(error)) => Err(explain(error)),
            end => Ok(end.is_some()),
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // Nothing more can be done for a pipeline that will not stop.
        let _ = self.bin.set_state(gst::State::Null);
    }
}
