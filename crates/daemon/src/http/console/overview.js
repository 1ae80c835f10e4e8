// Every stream's picture and state. Each tile is a link that opens its stream.

import { fetchPicture, streamPath } from "./api.js";
import { showState, trouble } from "./health.js";
import { recordingState } from "./readouts.js";
import { clone, make, setChildren, sleep } from "./util.js";

// The time in which each thumbnail is fetched once. They share one encoder with the preview.
const ROUND_MS = 1000;
const STALE_MS = 5000;

class Tile {
  shownAt = -Infinity;

  constructor(name) {
    this.name = name;
    this.root = Object.assign(clone("tile"), { href: `#${encodeURIComponent(name)}`, title: name });
    this.root.querySelector("b").textContent = name;
    this.canvas = this.root.querySelector("canvas");
  }

  show(status, isOpen) {
    this.root.ariaCurrent = isOpen;
    showState(this.root.querySelector(".state"), status.state);
    const flags = [
      trouble(status),
      recordingState(status) === "recording" && "rec",
      status.bypass && "bypass",
      status.unsaved.length && "unsaved",
    ];
    const badges = flags.filter(Boolean).map((flag) => make("span", flag, { className: `flag-${flag}` }));
    setChildren(this.root.querySelector(".flags"), badges);
    this.canvas.classList.toggle("stale", performance.now() - this.shownAt > STALE_MS);
  }

  showOutage(outage) {
    showState(this.root.querySelector(".state"), outage);
    this.root.querySelector(".flags").replaceChildren();
    this.canvas.classList.add("stale");
  }

  async fetchThumbnail() {
    const picture = await fetchPicture(`${streamPath(this.name)}/thumbnail.jpg`).catch(() => null);
    if (!picture) return;
    Object.assign(this.canvas, { width: picture.width, height: picture.height });
    this.canvas.getContext("2d").drawImage(picture, 0, 0);
    this.shownAt = performance.now();
    picture.close();
  }
}

export class Overview {
  tiles = [];
  isOnline = false;

  constructor(root) {
    this.root = root;
    this.fetchThumbnails();
  }

  show(streams, openName) {
    if (streams.length !== this.tiles.length || streams.some(({ name }, index) => name !== this.tiles[index].name)) {
      this.tiles = streams.map(({ name }) => this.tiles.find((tile) => tile.name === name) ?? new Tile(name));
      this.root.replaceChildren(...this.tiles.map((tile) => tile.root));
    }
    streams.forEach((status, index) => this.tiles[index].show(status, status.name === openName));
    this.isOnline = true;
  }

  showOutage(outage) {
    this.tiles.forEach((tile) => tile.showOutage(outage));
    this.isOnline = false;
  }

  /** One at a time, since a browser has few connections and the controls need one. */
  async fetchThumbnails() {
    for (let turn = 0; ; turn++) {
      const pause = sleep(ROUND_MS / Math.max(1, this.tiles.length));
      if (this.isOnline && !document.hidden) await this.tiles[turn % this.tiles.length]?.fetchThumbnail();
      await pause;
    }
  }
}
