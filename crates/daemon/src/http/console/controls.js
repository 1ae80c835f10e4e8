// A control for each kind of parameter. Values go in and out as the text that a chain holds.

import { clamp, clone, make, setText } from "./util.js";

// A finger must go this many CSS pixels along a slider to move it, which is more than a browser needs to
// start a scroll.
const TOUCH_SLOP = 16;
const THUMB_WIDTH = 16;
const ARROWS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

function labelled(template, { label, help }) {
  const root = clone(template);
  root.querySelector(".label span").textContent = label;
  root.querySelector(".help").textContent = help.replaceAll("`", "");
  return root;
}

/** A number. A wide range has a curved scale, since the useful values are at its low end. */
class Slider {
  constructor(parameter, onChange) {
    Object.assign(this, { parameter, onChange, max: parameter.max, root: labelled("slider", parameter) });
    this.power = parameter.max > 10 ? 3 : parameter.max > 1 ? 2 : 1;
    this.output = this.root.querySelector("output");
    this.input = Object.assign(this.root.querySelector("input"), { ariaLabel: parameter.label });
    this.input.oninput = () => this.set(this.valueAt(this.input.value));
    this.input.onkeydown = (event) => this.onKey(event);
    this.auto = Object.assign(this.root.querySelector(".auto"), { hidden: !parameter.auto });
    this.auto.ariaLabel = `Auto ${parameter.label}`;
    this.auto.onclick = () => this.set(this.value === "auto" ? this.rounded(this.estimate) : "auto");
    // The input itself takes no pointer, since it would jump to a finger that only means to scroll.
    this.track = this.root.querySelector(".track");
    this.track.onpointerdown = (event) => this.press(event);
    this.track.onpointermove = (event) => this.move(event);
    this.track.onpointercancel = () => this.drag && this.set(this.drag.value);
    this.track.onlostpointercapture = () => (this.drag = undefined);
  }

  rounded(value) {
    const { min, whole, kind } = this.parameter;
    const near = Number(clamp(value, min, this.max).toFixed(whole ? 0 : 2));
    return String(kind === "odd" ? near | 1 : near);
  }

  valueAt(position) {
    const { min } = this.parameter;
    return this.rounded(min + (this.max - min) * clamp(position, 0, 1) ** this.power);
  }

  set(value) {
    if (value === this.value) return;
    this.value = value;
    this.draw();
    this.onChange(value);
  }

  press(event) {
    if (event.button !== 0 || this.drag || this.input.matches(":disabled")) return;
    this.track.setPointerCapture(event.pointerId);
    this.drag = { press: event, value: this.value, position: Number(this.input.value) };
    if (event.pointerType !== "mouse") return;
    event.preventDefault();
    this.input.focus({ preventScroll: true, focusVisible: false });
    this.move(event);
  }

  /** A mouse puts the thumb where it points. A finger pushes it from where it was, and a tap does nothing. */
  move(event) {
    const { drag } = this;
    if (event.pointerId !== drag?.press.pointerId) return;
    const { left, width } = this.input.getBoundingClientRect();
    const travel = width - THUMB_WIDTH;
    if (event.pointerType === "mouse") return this.set(this.valueAt((event.clientX - left - THUMB_WIDTH / 2) / travel));
    const [dx, dy] = [event.clientX - drag.press.clientX, event.clientY - drag.press.clientY];
    drag.isSideways ||= Math.abs(dx) > Math.max(TOUCH_SLOP, 2 * Math.abs(dy));
    if (drag.isSideways) this.set(this.valueAt(drag.position + dx / travel));
  }

  /** The input's own step can be too small to reach another value. */
  onKey(event) {
    const [{ whole, kind, min }, direction] = [this.parameter, ARROWS[event.key]];
    if (!direction) return;
    event.preventDefault();
    const now = this.value === "auto" ? (this.estimate ?? min) : Number(this.value);
    const step = kind === "odd" ? 2 : whole ? 1 : Math.max(0.01, now / 50);
    this.set(this.rounded(now + direction * step));
  }

  show(value, { estimate, limit }) {
    if (this.drag) return;
    Object.assign(this, { value, estimate, max: limit ?? this.parameter.max });
    this.draw();
  }

  draw() {
    const { parameter, value, estimate, max } = this;
    const isAuto = value === "auto";
    const number = isAuto ? (estimate ?? parameter.min) : Number(value);
    const share = clamp((number - parameter.min) / (max - parameter.min) || 0, 0, 1);
    this.input.value = share ** (1 / this.power);
    const text = isAuto && estimate !== undefined ? `auto, ${this.rounded(estimate)}` : value;
    this.input.ariaValueText = max < parameter.max && number >= max ? `${text}, at the cost limit` : text;
    setText(this.output, this.input.ariaValueText);
    // With no estimate there is nothing to start from, and the slider is the way to leave auto.
    Object.assign(this.auto, { ariaPressed: isAuto, disabled: isAuto && estimate === undefined });
  }
}

/** 0 or 1. */
class Switch {
  constructor(parameter, onChange) {
    this.root = labelled("field", parameter);
    this.input = this.root.firstElementChild.appendChild(make("input", "", { type: "checkbox", role: "switch" }));
    this.input.onchange = () => onChange(this.input.checked ? "1" : "0");
  }

  show(value) {
    this.input.checked = value === "1";
  }
}

/** A word to choose, or a span to type. */
class Field {
  constructor(parameter, onChange) {
    this.root = labelled("field", parameter);
    this.input = this.root.firstElementChild.appendChild(make(parameter.choices ? "select" : "input", ""));
    this.input.append(...(parameter.choices ?? []).map((choice) => make("option", choice)));
    this.input.onchange = () => onChange(this.input.value);
  }

  show(value) {
    if (!this.input.matches(":focus")) this.input.value = value;
  }
}

export function makeControl(parameter, onChange) {
  const { kind, whole, min, max } = parameter;
  if (kind === "choice" || kind === "span") return new Field(parameter, onChange);
  return whole && min === 0 && max === 1 ? new Switch(parameter, onChange) : new Slider(parameter, onChange);
}
