
/** The edge of the region. It lies over the canvas, so it stays thin at any zoom. */
class Outline {
  path = $("#outline path");

  /** SVG path data along the edges between the mask's white and black pixels. */
  static trace(mask) {
    const { width, height } = mask;
    const pixels = readPixels(mask, 0, 0, width, height);
    const isInside = (x, y) => x >= 0 && x < width && y >= 0 && y < height && pixels[4 * (y * width + x)] > 0;
    const strokes = [];
    for (let y = 0; y <= height; y++) {
      for (let x = 0; x <= width; x++) {
        const here = isInside(x, y);
        if (here !== isInside(x, y - 1)) strokes.push(`M${x} ${y}h1`);
        if (here !== isInside(x - 1, y)) strokes.push(`M${x} ${y}v1`);
      }
    }
    return strokes.join("");
  }

  /** Most frames have the region of the one before, which is then not traced again. */
  draw({ region, regionUrl }, { corner, scale }) {
    if (regionUrl !== this.traced) this.path.setAttribute("d", Outline.trace(region));
    this.traced = regionUrl;
    this.path.setAttribute("transform", `scale(${1 / devicePixelRatio}) translate(${corner}) scale(${scale})`);
  }
}
