// The live picture, before and after filtering. It asks for frames only while it can be seen.

import { fetchPicture } from "./api.js";
import { hasSignal } from "./health.js";
import { clamp, setText, sleep } from "./util.js";

const PREVIEW_MS = 33;
const RETRY_MS = 500;
// A picture older than this is covered, so that it cannot pass for a live one.
const STALE_MS = 2000;

export class Viewer {
  constructor(root, path) {
    Object.assign(this, { root, path });
    this.canvas = root.querySelector("canvas");
    this.divider = root.querySelector(".divider");
    this.curtain = root.querySelector(".curtain");
    const drag = (event) => {
      const box = this.canvas.getBoundingClientRect();
      if (root.hasPointerCapture(event.pointerId)) this.divide((event.clientX - box.left) / box.width);
    };
    root.onpointerdown = (event) => {
      if (event.button !== 0 || !this.divider.offsetParent) return;
      root.setPointerCapture(event.pointerId);
      drag(event);
    };
    root.onpointermove = drag;
    this.divider.onkeydown = ({ key }) => this.divide(this.split + ({ ArrowLeft: -0.05, ArrowRight: 0.05 }[key] ?? 0));
    this.divide(0.5);
    this.fetchFrames();
  }

  show(status) {
    const [width, height] = status.size ?? [4, 3];
    this.root.style.setProperty("--aspect", (width * (status.pixel_aspect ?? 1)) / height);
    this.root.dataset.state = status.state;
    this.root.classList.toggle("comparing", hasSignal(status));
    setText(this.root.querySelector(".after"), status.bypass ? "Bypassed" : "After");
    setText(this.curtain, status.state === "waiting" ? "Waiting for the next frame" : "Waiting for a picture");
  }

  setPaused(isPaused) {
    this.isPaused = isPaused;
    if (isPaused) this.curtain.hidden = false;
  }

  divide(split) {
    this.split = clamp(split, 0, 1);
    this.divider.style.left = `${100 * this.split}%`;
    this.divider.ariaValueNow = Math.round(100 * this.split);
    this.draw();
  }

  draw() {
    const { canvas, picture } = this;
    if (!picture) return;
    const [width, height] = [picture.width / 2, picture.height];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const [context, before] = [canvas.getContext("2d"), Math.round(this.split * width)];
    context.drawImage(picture, -width, 0);
    if (before > 0) context.drawImage(picture, 0, 0, before, height, 0, 0, before, height);
  }

  get isInView() {
    const { top, bottom } = this.root.getBoundingClientRect();
    return !document.hidden && bottom > 0 && top < innerHeight;
  }

  async fetchFrames() {
    let expiry;
    while (this.root.isConnected) {
      const pause = sleep(PREVIEW_MS);
      const isWanted = this.isInView && !this.isPaused;
      const picture = isWanted && (await fetchPicture(`${this.path}/preview.jpg`).catch(() => sleep(RETRY_MS)));
      if (picture) {
        this.picture?.close();
        this.picture = picture;
        this.draw();
        // The daemon repeats the last frame while it waits for another.
        this.curtain.hidden = !this.isPaused && this.root.dataset.state !== "waiting";
        clearTimeout(expiry);
        expiry = setTimeout(() => (this.curtain.hidden = false), STALE_MS);
      }
      await pause;
    }
    this.picture?.close();
  }
}
