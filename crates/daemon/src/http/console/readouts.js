// What a stream reports: its recordings, plots, sinks and findings.

import { hasSignal } from "./health.js";
import { clone, make, setChildren, setText } from "./util.js";

const PLOT_POINTS = 120;
const LOW_SPACE_BYTES = 1e9;
// The most urgent comes first.
const RECORDING_STATES = {
  failing: "Recording fails",
  recording: "Recording",
  waiting: "Waiting for a signal",
  off: "Not recording",
};

/** Those that the Record button starts, or all of them if there is no such button. */
function recordings(status) {
  return status.sinks.filter(({ recording }) => recording && (recording.manual || status.recording === null));
}

const stateOf = ({ error, recording }) => (error && recording.state !== "off" ? "failing" : recording.state);

function mostUrgent(sinks) {
  return Object.keys(RECORDING_STATES).find((state) => sinks.some((sink) => stateOf(sink) === state));
}

/** Of all the stream's recordings. */
export const recordingState = ({ sinks }) => mostUrgent(sinks.filter((sink) => sink.recording));

function formatBytes(bytes) {
  const [size, unit] = bytes >= 1e12 ? [1e12, "TB"] : bytes >= 1e9 ? [1e9, "GB"] : [1e6, "MB"];
  return `${Number((bytes / size).toPrecision(3))} ${unit}`;
}

export function showRecording(root, status) {
  const sinks = recordings(status);
  const state = mostUrgent(sinks) ?? "";
  const free = Math.min(...sinks.map(({ recording }) => recording.free_bytes ?? Infinity));
  root.dataset.recording = state;
  setText(root.firstChild, RECORDING_STATES[state] ?? "");
  setText(root.lastChild, free < Infinity ? `${formatBytes(free)} free` : "");
  root.lastChild.classList.toggle("fault", free < LOW_SPACE_BYTES);
}

function describeSink(sink) {
  const state = sink.recording ? RECORDING_STATES[stateOf(sink)].toLowerCase() : sink.error && "failing";
  return [state, sink.unfiltered && "unfiltered", `${sink.dropped} dropped`].filter(Boolean).join(" · ");
}

/** A finding is named numbers, or a list of such. */
function describeFinding(finding) {
  if (Array.isArray(finding)) return finding.map(describeFinding).join("\n") || "none";
  const number = (value) => (value === null ? "undefined" : Number(value.toPrecision(Math.abs(value) < 1e4 ? 4 : 9)));
  return Object.entries(finding).map(([name, value]) => `${name} ${number(value)}`).join(", ");
}

function showList(list, entries) {
  setChildren(list, entries.flatMap(([term, text]) => [make("dt", term), make("dd", text)]));
}

class Plot {
  values = [];

  constructor(label, unit) {
    Object.assign(this, { unit, root: clone("plot") });
    this.root.querySelector("span").textContent = label;
  }

  /** A value of null leaves a gap. */
  add(value) {
    const values = (this.values = [...this.values.slice(1 - PLOT_POINTS), value]);
    const top = 1.15 * Math.max(...values, 1);
    const point = (each, index) => {
      const command = (values[index - 1] ?? null) === null ? "M" : "L";
      return each === null ? "" : `${command}${PLOT_POINTS - values.length + index + 1} ${30 - (30 * each) / top}`;
    };
    this.root.querySelector("path").setAttribute("d", values.map(point).join(""));
    setText(this.root.querySelector("b"), value === null ? "–" : `${value.toFixed(1)} ${this.unit}`);
  }
}

export class Readouts {
  plots = [new Plot("Rate", "fps"), new Plot("Latency, p99", "ms"), new Plot("Drops", "a second")];

  constructor(root) {
    root.querySelector(".plots").append(...this.plots.map((plot) => plot.root));
    this.sinks = root.querySelector(".sinks");
    this.findings = root.querySelector(".findings");
  }

  update(status, at) {
    const { counted } = this;
    const drops = at > counted?.at ? (1000 * (status.dropped - counted.dropped)) / (at - counted.at) : 0;
    this.counted = { dropped: status.dropped, at };
    const values = [status.fps, status.latency_ms.p99, Math.max(0, drops)];
    this.plots.forEach((plot, index) => plot.add(hasSignal(status) ? values[index] : null));
    showList(this.sinks, status.sinks.map((sink) => [sink.sink, describeSink(sink)]));
    const findings = Object.entries(hasSignal(status) && !status.bypass ? status.findings : {});
    showList(this.findings, findings.map(([name, finding]) => [name, describeFinding(finding)]));
  }

  clear() {
    this.plots.forEach((plot) => plot.add(null));
    for (const list of [this.sinks, this.findings]) list.replaceChildren();
  }
}
