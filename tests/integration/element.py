"""Drives the element from Python: changes it while it plays, and prints what it saw."""

import json

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst

Gst.init(None)
pipeline = Gst.parse_launch(
    "videotestsrc pattern=snow num-buffers=12 ! video/x-raw,width=160,height=120,framerate=10/1"
    " ! despeckle name=filter ! fakesink name=sink signal-handoffs=true"
)
element = pipeline.get_by_name("filter")
changes = {3: ("chain", "noise,tv"), 6: ("bypass", True), 9: ("bypass", False)}


def on_frame(_sink, buffer, _pad):
    if change := changes.get(buffer.offset):
        element.set_property(*change)


pipeline.get_by_name("sink").connect("handoff", on_frame)
pipeline.set_state(Gst.State.PLAYING)
results = []
wanted = Gst.MessageType.ELEMENT | Gst.MessageType.EOS | Gst.MessageType.ERROR
while (
    message := pipeline.get_bus().timed_pop_filtered(60 * Gst.SECOND, wanted)
).type == Gst.MessageType.ELEMENT:
    found = message.get_structure()
    results.append({"ms": found.get_value("timestamp") // Gst.MSECOND, **json.loads(found.get_value("json"))})
assert message.type == Gst.MessageType.EOS, message.parse_error()
stats = element.get_property("stats")
pipeline.set_state(Gst.State.NULL)
print(json.dumps({"results": results, "frames": stats.get_value("frames")}))
