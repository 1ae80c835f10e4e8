// The chain's parameters: a few plain controls first, and the rest under "Advanced".

import { makeControl } from "./controls.js";
import { make } from "./util.js";

/** For each plain control, the parameter that it sets in each of the denoising stages. */
const PLAIN = [
  {
    label: "Strength",
    help: "How much speckle or noise is removed.",
    // More iterations smooth more, and leave sigma and grain to follow the picture.
    names: { tv: "iterations", speckle: "strength", dct: "strength" },
  },
  {
    label: "Texture",
    help: "How much of the original is blended back.",
    names: { tv: "texture", speckle: "texture" },
  },
  {
    label: "Sharpness",
    help: "Makes long borders steeper, with no halo.",
    names: { tv: "sharpen", speckle: "sharpen" },
  },
  {
    label: "Calm",
    help: "Averages over time, to reduce flicker.",
    names: { tv: "temporal", speckle: "temporal", dct: "temporal" },
  },
];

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

export class Parameters {
  constructor(plain, advanced, stages, client) {
    Object.assign(this, { plain, advanced, stages, client });
  }

  show() {
    const { status, limits } = this.client;
    const steps = parseChain(status.chain);
    const stages = steps.map((step) => step.stage);
    if (stages.join() !== this.builtFor) this.build(stages);
    for (const { index, name, control } of this.controls) {
      control.show(steps[index].values[name], { estimate: status.estimates[name], limit: limits[index]?.[name] });
    }
  }

  build(stages) {
    [this.builtFor, this.controls] = [stages.join(), []];
    const denoiser = stages.findIndex((stage) => stage in PLAIN[0].names);
    const plain = PLAIN.map((entry) => ({ ...entry, name: entry.names[stages[denoiser]] })).filter(({ name }) => name);
    this.plain.replaceChildren(...plain.map((entry) => this.add(denoiser, stages[denoiser], entry)));
    const advanced = stages.flatMap((stage, index) => {
      const isPlain = ({ name }) => index === denoiser && plain.some((entry) => entry.name === name);
      const rest = this.parametersOf(stage).filter((parameter) => !isPlain(parameter));
      return rest.map(({ name, help }) => this.add(index, stage, { name, help, label: `${stage} ${name}` }));
    });
    if (!advanced.length) advanced.push(make("p", "This chain has no other parameters.", { className: "help" }));
    this.advanced.replaceChildren(...advanced);
  }

  parametersOf(stage) {
    return this.stages.find((known) => known.name === stage)?.parameters ?? [];
  }

  add(index, stage, { name, label, help }) {
    const parameter = this.parametersOf(stage).find((known) => known.name === name);
    const control = makeControl({ ...parameter, label, help }, (value) => this.set(index, stage, name, value));
    this.controls.push({ index, name, control });
    return control.root;
  }

  set(index, stage, name, value) {
    this.client.patch(`${index} ${name}`, ({ chain }) => {
      const steps = parseChain(chain);
      // A preset may have taken the stage away in the meantime.
      if (steps[index]?.stage !== stage) return {};
      steps[index].values[name] = value;
      return { chain: formatChain(steps) };
    });
  }
}
