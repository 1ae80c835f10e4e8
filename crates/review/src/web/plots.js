
const MEASURES = { sigma: "Noise σ", removed: "Removed, RMS", roughness: "Roughness", brightness: "Brightness", filtered: "Filtered, %" };

function formatNumber(value) {
  if (typeof value !== "number") return "–";
  return Number.isInteger(value) ? String(value) : Math.abs(value) < 0.1 ? value.toPrecision(2) : value.toFixed(2);
}

/** One number, or a pair for before and after. */
const formatMeasure = (value) => [value].flat().map(formatNumber).join(" → ");

/** Every number of a frame that can be plotted, by title. A list gives its length and its first item. */
function numbersOf(frame) {
  const numbers = new Map(Object.entries(MEASURES).map(([key, title]) => [title, frame[key]]));
  for (const [stage, found] of Object.entries(frame.findings ?? {})) {
    const isList = Array.isArray(found);
    if (isList) numbers.set(`${stage}: count`, found.length);
    for (const [key, value] of Object.entries((isList ? found[0] : found) ?? {})) {
      numbers.set(`${stage}: ${isList ? "first " : ""}${key}`, value);
    }
  }
  return numbers;
}

/** The measures over time. They cover every frame, with or without pictures. */
class Plots {
  outputs = new Map();

  /** `seek` gets a time from the clip's start. */
  constructor(frames, seek) {
    this.start = frames[0].time;
    this.seconds = frames.at(-1).time - this.start || 1;
    const series = new Map(Object.values(MEASURES).map((title) => [title, []]));
    frames.forEach((frame, index) => {
      for (const [title, value] of numbersOf(frame)) {
        if (!series.has(title)) series.set(title, []);
        const lines = series.get(title);
        [value].flat().forEach((y, line) => {
          if (typeof y === "number") (lines[line] ??= []).push({ index, x: this.share(frame), y });
        });
      }
    });
    for (const [title, lines] of series) {
      if (lines.length) $("#plots").append(this.figure(title, lines, seek));
    }
  }

  share(frame) {
    return (frame.time - this.start) / this.seconds;
  }

  figure(title, lines, seek) {
    const [low, high] = [Math.min, Math.max].map((pick) => lines.flat().map(({ y }) => y).reduce((a, b) => pick(a, b)));
    const height = (y) => (high > low ? 95 - (90 * (y - low)) / (high - low) : 50);
    const shape = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
    const svg = shape("svg");
    svg.setAttribute("viewBox", "0 0 1000 100");
    svg.setAttribute("preserveAspectRatio", "none");
    for (const points of lines) {
      // A frame with no value leaves a gap, and a lone value is a dot.
      const strokes = points.map(({ index, x, y }, at) => {
        const place = `${(1000 * x).toFixed(1)} ${height(y).toFixed(1)}`;
        return points[at - 1]?.index === index - 1 ? `L${place}` : `M${place}h0`;
      });
      svg.appendChild(shape("path")).setAttribute("d", strokes.join(""));
    }
    const chart = make("div", { className: "chart" }, svg, make("div", { className: "cursor" }));
    chart.onpointerdown = chart.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      chart.setPointerCapture(event.pointerId);
      // The chart is wider than its lines, so that either end is easy to hit.
      const box = svg.getBoundingClientRect();
      seek(((event.clientX - box.left) / box.width) * this.seconds);
    };
    this.outputs.set(title, make("output", { ariaLive: "off" }));
    const axes = [high > low ? `${formatNumber(low)} to ${formatNumber(high)}` : "constant", `${this.seconds.toFixed(1)} s`];
    return make("figure", {},
      make("figcaption", {}, title, this.outputs.get(title)),
      chart,
      make("div", { className: "axes" }, ...axes.map((text) => make("span", {}, text))));
  }

  show(frame) {
    const numbers = numbersOf(frame);
    for (const [title, output] of this.outputs) output.value = formatMeasure(numbers.get(title));
    $("#plots").style.setProperty("--now", this.share(frame));
  }
}
