
/** The frames that have pictures: which one is shown, and when. Few are decoded at a time. */
class Reel {
  static NEAR = 2;
  blocks = $$("script.pictures");
  decoded = new Map();
  /** The place in `blocks` that was last asked for. */
  wanted = 0;
  isLoading = false;
  /** While playing, a moment of the wall clock and the clip's time at it. */
  anchor = null;
  speed = 1;

  /** `show` gets the pictures of one frame together, so before and after cannot be out of step. */
  constructor(frames, { step, seconds }, show) {
    this.times = this.blocks.map((_, place) => frames[place * step].time - frames[0].time);
    this.seconds = Math.max(seconds, this.times.at(-1));
    this.show = show;
  }

  static bitmap(url) {
    const text = atob(url.slice(url.indexOf(",") + 1));
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return createImageBitmap(new Blob([bytes]), { colorSpaceConversion: "none" });
  }

  /** `exact` holds the samples before and after, if the page has them beside the pictures. */
  static async decode(block) {
    const { frame, aspect, samples, ...urls } = JSON.parse(block.textContent);
    const all = [urls.before, urls.after, urls.removed, urls.region, samples.before, samples.after];
    const bitmaps = await Promise.all(all.filter(Boolean).map(Reel.bitmap));
    const [before, after, removed, region, ...exact] = bitmaps;
    const isLossless = urls.after.startsWith("data:image/png");
    return { frame, aspect, samples, bitmaps, before, after, removed, region, exact, regionUrl: urls.region, isLossless };
  }

  load(place) {
    if (!this.decoded.has(place)) this.decoded.set(place, Reel.decode(this.blocks[place]));
    return this.decoded.get(place);
  }

  /** Places that are asked for while another is being decoded are passed over, but for the last. */
  async go(place) {
    this.wanted = Math.max(0, Math.min(place, this.blocks.length - 1));
    if (this.isLoading) return;
    this.isLoading = true;
    try {
      do {
        place = this.wanted;
        this.show(await this.load(place));
        this.forgetAllBut(place);
      } while (place !== this.wanted);
    } finally {
      this.isLoading = false;
    }
    if (place + 1 < this.blocks.length) this.load(place + 1);
  }

  forgetAllBut(near) {
    for (const [place, pictures] of this.decoded) {
      if (Math.abs(place - near) <= Reel.NEAR) continue;
      this.decoded.delete(place);
      pictures.then(({ bitmaps }) => bitmaps.forEach((bitmap) => bitmap.close()));
    }
  }

  /** The place that is on show at `time`. */
  placeAt(time) {
    return Math.max(0, this.times.findLastIndex((start) => start <= time));
  }

  /** The place that starts nearest to `time`. */
  placeNear(time) {
    const place = this.placeAt(time);
    return this.times[place + 1] - time < time - this.times[place] ? place + 1 : place;
  }

  /** Goes by the clock, so a slow machine leaves frames out and does not fall behind. */
  play() {
    const anchor = (this.anchor = { wall: performance.now(), time: this.times[this.wanted] });
    const tick = () => {
      if (this.anchor !== anchor) return;
      const time = anchor.time + ((performance.now() - anchor.wall) / 1000) * this.speed;
      const place = this.placeAt(time % this.seconds);
      if (place !== this.wanted) this.go(place);
      requestAnimationFrame(tick);
    };
    requestAnimationFrame(tick);
  }

  pause() {
    this.anchor = null;
  }
}
