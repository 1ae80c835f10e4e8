// Draws a region by mouse, touch or keyboard. Corners are [x, y] in the frame's pixels.

import { clamp, make } from "./util.js";

// A pointer that has moved less than this many CSS pixels has tapped.
const TAP_SLOP = 6;
const DOUBLE_TAP_MS = 500;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const boxCorners = ([x, y, width, height]) => [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];
const boxBetween = ([x0, y0], [x1, y1]) => [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];

/** A region that has no corners of its own starts from its bounding box. */
function cornersOf({ region_setting: setting, region, size }) {
  if (!setting.includes(",")) return boxCorners(region?.box?.[2] ? region.box : [0, 0, ...size]);
  const groups = setting.split(" ").map((group) => group.split(",").map(Number));
  return groups.length > 1 ? groups : boxCorners(groups[0]);
}

/** Keeps the buttons that are there, so that one of them can keep the focus. */
function placeHandles(parent, places, label) {
  while (parent.children.length > places.length) parent.lastChild.remove();
  places.forEach(([x, y], index) => {
    const handle = parent.children[index] ?? parent.appendChild(make("button", "", { value: index }));
    handle.ariaLabel = `${label} ${index + 1}`;
    Object.assign(handle.style, { left: `${x}%`, top: `${y}%` });
  });
}

export class RegionEditor {
  constructor(root, onChange) {
    Object.assign(this, { root, onChange });
    this.cornerHandles = root.querySelector(".corners");
    this.midpointHandles = root.querySelector(".midpoints");
    root.onpointerdown = (event) => this.press(event);
    root.onpointermove = (event) => this.move(event);
    root.onpointerup = (event) => this.release(event);
    root.onlostpointercapture = ({ pointerId }) => pointerId === this.drag?.press.pointerId && (this.drag = undefined);
    this.cornerHandles.onkeydown = (event) => this.onKey(event);
    this.midpointHandles.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      const index = this.addCorner(Number(event.target.value));
      this.cornerHandles.children[index].focus();
      this.onChange(this.corners);
    };
  }

  show(status, isEditing) {
    this.root.hidden = !isEditing;
    if (!isEditing || this.drag) return;
    this.size = status.size;
    this.draw(cornersOf(status));
  }

  draw(corners) {
    this.corners = corners.map((corner) => this.inFrame(corner));
    const percent = (point) => point.map((place, axis) => (100 * place) / this.size[axis]);
    this.root.querySelector("polygon").setAttribute("points", this.corners.map(percent).join(" "));
    placeHandles(this.cornerHandles, this.corners.map(percent), "Corner");
    placeHandles(this.midpointHandles, corners.map((_, index) => percent(this.midpoint(index))), "Add after corner");
  }

  inFrame(point) {
    return point.map((place, axis) => clamp(Math.round(place), 0, this.size[axis]));
  }

  pointAt({ clientX, clientY }) {
    const { left, top, width, height } = this.root.getBoundingClientRect();
    return [((clientX - left) / width) * this.size[0], ((clientY - top) / height) * this.size[1]];
  }

  midpoint(index) {
    const next = this.corners[(index + 1) % this.corners.length];
    return this.corners[index].map((place, axis) => (place + next[axis]) / 2);
  }

  /** Returns the new corner's index. */
  addCorner(after) {
    this.draw(this.corners.toSpliced(after + 1, 0, this.midpoint(after)));
    return after + 1;
  }

  removeCorner(index) {
    if (this.corners.length <= 3) return;
    this.draw(this.corners.toSpliced(index, 1));
    this.onChange(this.corners);
  }

  press(event) {
    if (event.button !== 0 || this.drag) return;
    const { parentNode, value } = event.target;
    const isNew = parentNode === this.midpointHandles;
    const index = isNew ? this.addCorner(Number(value)) : parentNode === this.cornerHandles ? Number(value) : -1;
    this.drag = { press: event, index, isNew, corner: this.corners[index] };
    this.root.setPointerCapture(event.pointerId);
  }

  move(event) {
    const { drag } = this;
    if (event.pointerId !== drag?.press.pointerId) return;
    drag.hasMoved ||= Math.hypot(event.clientX - drag.press.clientX, event.clientY - drag.press.clientY) > TAP_SLOP;
    if (!drag.hasMoved) return;
    const [from, to] = [this.pointAt(drag.press), this.pointAt(event)];
    if (drag.corner) {
      this.draw(this.corners.with(drag.index, drag.corner.map((place, axis) => place + to[axis] - from[axis])));
    } else {
      drag.box = boxBetween(this.inFrame(from), this.inFrame(to));
      this.draw(boxCorners(drag.box));
    }
  }

  release({ pointerId, timeStamp }) {
    const { drag, lastTap } = this;
    if (pointerId !== drag?.press.pointerId) return;
    this.drag = this.lastTap = undefined;
    if (!drag.corner) {
      if (drag.box?.[2] && drag.box[3]) this.onChange(drag.box.join());
    } else if (drag.hasMoved || drag.isNew) {
      this.onChange(this.corners);
    } else if (lastTap?.index === drag.index && timeStamp - lastTap.timeStamp < DOUBLE_TAP_MS) {
      this.removeCorner(drag.index);
    } else {
      this.lastTap = { index: drag.index, timeStamp };
    }
  }

  onKey(event) {
    const [index, arrow] = [Number(event.target.value), ARROWS[event.key]];
    if (event.key === "Delete" || event.key === "Backspace") this.removeCorner(index);
    if (!arrow) return;
    event.preventDefault();
    const stride = event.shiftKey ? 10 : 1;
    this.draw(this.corners.with(index, this.corners[index].map((place, axis) => place + stride * arrow[axis])));
    this.onChange(this.corners);
  }
}
