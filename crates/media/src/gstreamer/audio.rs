//! Carries the input's audio into the output.
//!
//! The writing pipeline opens the input again for it. The muxer then takes audio at its own pace,
//! and however the input is interleaved, sound and picture cannot block each other.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use gst::prelude::*;
use parking_lot::Mutex;

use super::container::Container;
use super::pipeline::{Pipeline, element, media_type};
use super::workarounds::{duration, muxing};
use super::{audio_cut, pipeline};
use crate::source::Span;

/// Copies up to `streams` audio streams of `input` to `muxer`, and encodes anew only those that
/// the container cannot hold. With a `span`, all are decoded and cut to it.
pub(crate) fn carry(
    pipeline: &Pipeline,
    input: &Path,
    streams: usize,
    span: Option<Span>,
    container: Container,
    muxer: &gst::Element,
) -> Result<()> {
    let decodebin = element("decodebin", &[])?;
    pipeline.add_row(&[&duration::file_source(input)?, &decodebin])?;

    let template = muxer.pad_template("audio_%u").context("the muxer takes no audio")?;
    let accepted = template.caps().clone();
    let takes_aac = accepted.can_intersect(&aac("raw"));
    pipeline::decode_while(&decodebin, move |caps| {
        let fits = caps.is_subset(&accepted) || takes_aac && caps.is_subset(&aac("adts"));
        media_type(caps).starts_with("audio/")
            && (!fits || span.is_some() || muxing::garbles_audio(container, caps))
    });
    decodebin.connect("unknown-type", false, |arguments| {
        let caps: gst::Caps = arguments[2].get().ok()?;
        let error = pipeline::missing_decoder(&caps);
        pipeline::post_error(
            &arguments[0].get().ok()?,
            &error.context("cannot carry the audio (--no-audio leaves it out)"),
        );
        None
    });

    // A muxer takes no new pads once it has begun.
    let pads = (0..streams)
        .map(|_| muxer.request_pad(&template, None, None).context("the muxer takes no more audio"));
    let waiting = Arc::new(Mutex::new(pads.collect::<Result<Vec<_>>>()?.into_iter()));
    let inputs = Arc::<Mutex<Vec<gst::Pad>>>::default();
    pipeline::on_stream(&decodebin, {
        let (waiting, inputs) = (waiting.clone(), inputs.clone());
        move |bin, pad, kind| {
            // A transport stream that is joined from parts may give its streams anew.
            if let Some(input) =
                inputs.lock().iter().find(|input| kind.starts_with("audio/") && !input.is_linked())
            {
                return Ok(pad.link(input).map(drop)?);
            }
            let Some(target) = kind.starts_with("audio/").then(|| waiting.lock().next()).flatten() else {
                ignore(pad);
                return Ok(());
            };
            keep_only_language(&target);
            let mut elements = Vec::new();
            if kind == "audio/x-raw" {
                elements.extend([element("audioconvert", &[])?, element("audioresample", &[])?]);
                elements.extend(span.map(audio_cut::elements).transpose()?.into_iter().flatten());
                elements.extend(container.audio_encoder()?);
            }
            if pad.current_caps().is_some_and(|caps| caps.is_subset(&aac("adts"))) {
                // It takes off the headers that a transport stream needs.
                elements.push(element("aacparse", &[])?);
            }
            elements.push(element("queue", &[])?);
            inputs.lock().extend(elements[0].static_pad("sink"));
            pipeline::attach(bin, pad, &elements, Some(&target))
        }
    });
    decodebin.connect_no_more_pads(move |_| {
        let ended = Vec::from_iter(inputs.lock().iter().filter(|input| !input.is_linked()).cloned());
        for unused in waiting.lock().by_ref().chain(ended) {
            unused.send_event(gst::event::Eos::new());
        }
    });
    Ok(())
}

/// The muxer would take the input's tags from the stream, and a title may well name the patient.
fn keep_only_language(pad: &gst::Pad) {
    pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, |_, probe| {
        if let Some(gst::EventView::Tag(event)) = probe.event().map(|event| event.view()) {
            let mut tags = gst::TagList::new();
            if let Some(language) = event.tag().get::<gst::tags::LanguageCode>() {
                tags.make_mut().add::<gst::tags::LanguageCode>(&language.get(), gst::TagMergeMode::Replace);
            }
            probe.data = Some(gst::PadProbeData::Event(gst::event::Tag::new(tags)));
        }
        gst::PadProbeReturn::Ok
    });
}

/// Drops a stream that is not wanted. A sink for it would keep the pipeline going to the input's end.
fn ignore(pad: &gst::Pad) {
    pad.add_probe(gst::PadProbeType::BUFFER | gst::PadProbeType::BUFFER_LIST, |_, _| {
        gst::PadProbeReturn::Drop
    });
}

fn aac(stream_format: &str) -> gst::Caps {
    gst::Caps::builder("audio/mpeg")
        .field("mpegversion", 4)
        .field("framed", true)
        .field("stream-format", stream_format)
        .build()
}
