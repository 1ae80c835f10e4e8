// The outline of what the daemon filters. It is drawn over the preview, and reaches no sink.

import { fetchPicture } from "./api.js";

/** An SVG path along every pixel edge that has the mask on one side only. */
function trace({ data, width, height }) {
  const isInside = (x, y) => x >= 0 && y >= 0 && x < width && y < height && data[4 * (y * width + x)] > 127;
  const segments = [];
  for (let y = 0; y <= height; y++) {
    let start;
    for (let x = 0; x <= width; x++) {
      const here = isInside(x, y);
      if (here !== isInside(x - 1, y)) segments.push(`M${x} ${y}v1`);
      if (here !== isInside(x, y - 1)) {
        start ??= x;
      } else if (start !== undefined) {
        segments.push(`M${start} ${y}H${x}`);
        start = undefined;
      }
    }
  }
  return segments.join("");
}

function pixels(picture) {
  const { width, height } = picture;
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.drawImage(picture, 0, 0);
  picture.close();
  return context.getImageData(0, 0, width, height);
}

export class Outline {
  constructor(svg, path) {
    Object.assign(this, { svg, path });
  }

  async show({ region, region_serial, region_setting, size }, isWanted) {
    const isShown = isWanted && region !== null;
    this.svg.toggleAttribute("hidden", !isShown);
    // The serial starts again with the stream, so it does not name a region by itself.
    const version = JSON.stringify([region_serial, region_setting, region?.box, size]);
    if (!isShown || version === this.version || this.isFetching) return;
    this.isFetching = true;
    const picture = await fetchPicture(`${this.path}/region.png`).catch(() => null);
    this.isFetching = false;
    if (!picture) return;
    this.version = version;
    this.svg.setAttribute("viewBox", `0 0 ${picture.width} ${picture.height}`);
    this.svg.firstElementChild.setAttribute("d", trace(pixels(picture)));
  }
}
