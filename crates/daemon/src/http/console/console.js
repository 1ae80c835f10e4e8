// The console. Whatever comes from the daemon goes into the page as text, never as markup.

const POLL_MS = 500;
const PREVIEW_MS = 33;
// A picture older than this is covered, so that it cannot pass for a live one.
const STALE_MS = 2000;
const PLOT_POINTS = 120;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const clone = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const make = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
// A page that was opened with a password in its address may not pass that on to fetch.
const address = (path) => new URL(path, location.origin + location.pathname);

async function request(path, options) {
  const response = await fetch(address(path), { signal: AbortSignal.timeout(5000), ...options });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/** "tv:sigma=2" becomes [{stage: "tv", values: {sigma: "2"}}]. */
function parseChain(text) {
  return text.split(",").map((step) => {
    const [stage, ...pairs] = step.split(":");
    return { stage, values: Object.fromEntries(pairs.map((pair) => pair.split("="))) };
  });
}

function formatChain(steps) {
  const format = ({ stage, values }) => [stage, ...Object.entries(values).map((pair) => pair.join("="))].join(":");
  return steps.map(format).join(",");
}

/** The live picture. It asks for frames only while it can be seen. */
class Viewer {
  constructor(root, path) {
    Object.assign(this, { root, path, shownAt: -Infinity });
    this.canvas = root.querySelector("canvas");
    this.divider = root.querySelector(".divider");
    const drag = (event) => {
      const box = root.getBoundingClientRect();
      if (root.hasPointerCapture(event.pointerId)) this.divide((event.clientX - box.left) / box.width);
    };
    root.onpointerdown = (event) => (root.setPointerCapture(event.pointerId), drag(event));
    root.onpointermove = drag;
    this.divider.onkeydown = ({ key }) => this.divide(this.split + ({ ArrowLeft: -0.05, ArrowRight: 0.05 }[key] ?? 0));
    new IntersectionObserver((entries) => (this.inView = entries.at(-1).isIntersecting)).observe(root);
    this.divide(0.5);
  }

  divide(split) {
    this.split = Math.min(1, Math.max(0, split));
    this.divider.style.left = `${100 * this.split}%`;
    this.divider.setAttribute("aria-valuenow", Math.round(100 * this.split));
    this.draw();
  }

  draw() {
    const { canvas, picture } = this;
    if (!picture) return;
    const [width, height] = [picture.width / 2, picture.height];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    // The picture may be narrower than the viewer that the divider spans.
    const scale = Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
    const edge = Math.round(width / 2 + ((this.split - 0.5) * canvas.clientWidth) / scale);
    const before = Math.min(width, Math.max(0, edge));
    const context = canvas.getContext("2d");
    context.drawImage(picture, -width, 0);
    if (before > 0) context.drawImage(picture, 0, 0, before, height, 0, 0, before, height);
  }

  coverIfStale() {
    this.root.querySelector(".curtain").hidden = performance.now() - this.shownAt < STALE_MS;
  }

  async run() {
    while (this.root.isConnected) {
      const pause = sleep(PREVIEW_MS);
      if (this.inView && !document.hidden) {
        try {
          const picture = await createImageBitmap(await (await request(`${this.path}/preview.jpg`)).blob());
          this.picture?.close();
          Object.assign(this, { picture, shownAt: performance.now() });
          this.draw();
        } catch {
          await sleep(POLL_MS);
        }
      }
      this.coverIfStale();
      await pause;
    }
  }
}

/** One parameter. Its scale is cubic, since the useful values are at the low end of the range. */
class Slider {
  constructor(label, parameter, onChange) {
    this.parameter = parameter;
    this.root = Object.assign(clone("slider"), { title: parameter.help });
    this.root.querySelector("span").textContent = label;
    this.input = Object.assign(this.root.querySelector("input"), { min: 0, max: 1, step: 0.005 });
    this.output = this.root.querySelector("output");
    this.auto = Object.assign(this.root.querySelector(".auto"), { hidden: !parameter.auto });
    this.input.oninput = () => onChange((this.output.value = this.value()));
    this.auto.onclick = () => onChange(this.auto.ariaPressed === "true" ? this.value() : "auto");
  }

  value() {
    const { min, max, whole, kind } = this.parameter;
    const value = (min + (max - min) * this.input.value ** 3).toFixed(whole ? 0 : 2);
    return kind === "odd" ? String(value | 1) : value;
  }

  show(value, estimate) {
    const { min, max } = this.parameter;
    const automatic = value === "auto";
    this.auto.ariaPressed = automatic;
    this.output.value = automatic ? (estimate?.toFixed(2) ?? "auto") : value;
    if (!this.input.matches(":active") && Number(this.value()) !== Number(value)) {
      this.input.value = Math.cbrt(((automatic ? (estimate ?? min) : value) - min) / (max - min));
    }
  }
}

/** A parameter that is a word to choose, or a span to type. */
class Field {
  constructor(label, parameter, onChange) {
    this.root = Object.assign(clone("field"), { title: parameter.help });
    this.root.querySelector("span").textContent = label;
    this.input = this.root.appendChild(document.createElement(parameter.choices ? "select" : "input"));
    this.input.append(...(parameter.choices ?? []).map((choice) => make("option", choice)));
    this.input.onchange = () => onChange(this.input.value);
  }

  show(value) {
    if (!this.input.matches(":focus")) this.input.value = value;
  }
}

/** A finding is named numbers, or a list of such. */
function describe(finding) {
  if (Array.isArray(finding)) return finding.map(describe).join("\n") || "none";
  const number = (value) => (value === null ? "undefined" : Number(value.toPrecision(Math.abs(value) < 1e4 ? 4 : 9)));
  return Object.entries(finding).map(([name, value]) => `${name} ${number(value)}`).join(", ");
}

class Plot {
  values = [];

  constructor(figure, unit) {
    Object.assign(this, { figure, unit });
  }

  add(value) {
    this.values = [...this.values.slice(1 - PLOT_POINTS), value];
    const top = 1.15 * Math.max(...this.values, 1);
    const point = (each, index) => `${PLOT_POINTS - this.values.length + index + 1},${30 - (30 * each) / top}`;
    this.figure.querySelector("polyline").setAttribute("points", this.values.map(point).join(" "));
    this.figure.querySelector("b").textContent = `${value.toFixed(1)} ${this.unit}`;
  }
}

class StreamCard {
  constructor(name, catalogue) {
    Object.assign(this, { catalogue, root: clone("stream"), path: `api/streams/${encodeURIComponent(name)}` });
    this.part("h2").textContent = name;
    this.viewer = new Viewer(this.part(".viewer"), this.path);
    const units = ["a second", "ms", "a second"];
    this.plots = [...this.root.querySelectorAll("figure")].map((figure, index) => new Plot(figure, units[index]));
    for (const preset of catalogue.presets) {
      const button = this.part(".presets").appendChild(make("button", preset.name));
      button.onclick = () => this.change({ preset: preset.name });
    }
    this.part(".bypass").onclick = () => this.change({ bypass: !this.status.bypass });
    const snapshot = Object.assign(this.part(".snapshot"), { href: address(`${this.path}/snapshot.png`) });
    snapshot.onclick = () => (snapshot.download = `${name} ${new Date().toISOString().replaceAll(":", "")}.png`);
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  /** One request at a time; of the changes that pile up behind it, the last of each kind wins. */
  async change(change) {
    // A chain and a preset are one kind: a request may not hold both.
    const kept = "bypass" in change ? this.pending : { bypass: this.pending?.bypass };
    this.pending = { ...kept, ...change };
    if (this.sending) return;
    this.sending = true;
    while (this.pending) {
      const body = JSON.stringify(this.pending);
      this.pending = this.refusal = undefined;
      try {
        this.status = await (await request(this.path, { method: "PATCH", body })).json();
      } catch (error) {
        this.refusal = error.message;
      }
    }
    this.sending = false;
    this.show();
  }

  update(status) {
    const now = performance.now();
    const drops = this.counted ? (1000 * (status.dropped - this.counted.dropped)) / (now - this.counted.at) : 0;
    this.counted = { dropped: status.dropped, at: now };
    [status.fps, status.latency_ms.p99, Math.max(0, drops)].forEach((value, index) => this.plots[index].add(value));
    this.status = status;
    if (!this.sending) this.show();
  }

  showState(state) {
    this.root.className = `stream ${state}`;
    this.part(".state").textContent = state;
    this.viewer.coverIfStale();
  }

  show() {
    const { status } = this;
    this.showState(status.state);
    const facts = [status.size?.join(" × "), `${status.dropped} dropped`, `${status.repeated} repeated`];
    this.part(".facts").textContent = facts.filter(Boolean).join(" · ");
    const notices = [
      this.refusal,
      status.error,
      status.warning,
      status.overloaded && `Overloaded, at ${status.iterations} iterations`,
      ...status.sinks.map((sink) => sink.error && `${sink.sink}: ${sink.error}`),
    ];
    this.part(".notices").replaceChildren(...notices.filter(Boolean).map((notice) => make("li", notice)));
    this.part(".bypass").ariaPressed = status.bypass;
    this.part(".after").textContent = status.bypass ? "Bypassed" : "After";
    for (const button of this.part(".presets").children) button.ariaPressed = button.textContent === status.preset;
    const findings = Object.entries(status.bypass ? {} : status.findings);
    this.part(".findings").replaceChildren(...findings.flatMap(([name, found]) => [make("dt", name), make("dd", describe(found))]));
    this.showSliders();
  }

  showSliders() {
    this.steps = parseChain(this.status.chain);
    const stages = this.steps.map((step) => step.stage).join();
    if (stages !== this.stages) {
      this.stages = stages;
      this.sliders = this.steps.flatMap(({ stage }, index) => {
        const parameters = this.catalogue.stages.find((known) => known.name === stage)?.parameters ?? [];
        return parameters.map((parameter) => {
          const Control = ["choice", "span"].includes(parameter.kind) ? Field : Slider;
          const slider = new Control(`${stage} ${parameter.name}`, parameter, (value) => {
            this.steps[index].values[parameter.name] = value;
            this.change({ chain: formatChain(this.steps) });
          });
          return { index, name: parameter.name, slider };
        });
      });
      this.part(".sliders").replaceChildren(...this.sliders.map(({ slider }) => slider.root));
    }
    for (const { index, name, slider } of this.sliders) slider.show(this.steps[index].values[name], this.status[name]);
  }
}

const cards = new Map();
let catalogue;

async function refresh() {
  catalogue ??= await (await request("api/stages")).json();
  const streams = await (await request("api/streams")).json();
  for (const [name, card] of cards) {
    if (!streams.some((stream) => stream.name === name)) cards.delete(name), card.root.remove();
  }
  for (const status of streams) {
    if (!cards.has(status.name)) {
      const card = new StreamCard(status.name, catalogue);
      cards.set(status.name, card);
      document.querySelector("main").append(card.root);
      card.viewer.run();
    }
    cards.get(status.name).update(status);
  }
}

// A request that hangs must not leave an old picture uncovered.
setInterval(() => cards.forEach((card) => card.viewer.coverIfStale()), POLL_MS);
for (;;) {
  if (!document.hidden) await refresh().catch(() => cards.forEach((card) => card.showState("offline")));
  await sleep(POLL_MS);
}
