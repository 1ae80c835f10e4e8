
/** Draws one frame: the divider, what was removed, zoom, the region and findings. */
class Viewer {
  static MOST_ZOOM = 64;
  stage = $("#stage");
  canvas = $("#stage canvas");
  view = "compare";
  /** The divider, as a share of the stage's width. */
  split = 0.5;
  gain = 4;
  /** Screen pixels to a row of the frame; null fits the frame to the stage. */
  zoom = null;
  /** What is in the middle of the stage, as shares of the frame, so that it outlasts a change of size. */
  centre = [0.5, 0.5];
  drawsFindings = false;
  drawsRegion = true;
  outline = new Outline();
  pointer = null;

  constructor() {
    new ResizeObserver(() => this.draw()).observe(this.stage);
    this.stage.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.stage.setPointerCapture(event.pointerId);
      this.drag = this.zoom && event.target !== $("#divider") ? "pan" : "split";
      this.pointer = this.locate(event);
      this.move(event);
    };
    this.stage.onpointermove = (event) => this.move(event);
    this.stage.onlostpointercapture = () => (this.drag = null);
    this.stage.onpointerleave = () => this.set({ pointer: null });
    this.stage.ondblclick = (event) => (this.zoom ? this.fit() : this.magnify(2, this.locate(event)));
    // A plain wheel is left to scroll the page. A pinch on a touchpad comes with Ctrl.
    this.stage.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoomTo(this.layout().scale[1] * 2 ** Math.max(-0.5, Math.min(-event.deltaY / 50, 0.5)), this.locate(event));
    }, { passive: false });
  }

  set(changes) {
    Object.assign(this, changes);
    this.draw();
  }

  show(pictures, findings) {
    this.set({ pictures, findings, tinted: null });
  }

  /** In the canvas's pixels. */
  locate(event) {
    const box = this.stage.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top].map((value) => value * devicePixelRatio);
  }

  move(event) {
    if (!this.pictures) return;
    const [last, now] = [this.pointer, this.locate(event)];
    if (this.drag === "pan" && last) {
      const { extent } = this.layout();
      this.centre = this.centre.map((share, axis) => share - (now[axis] - last[axis]) / extent[axis]);
    } else if (this.drag === "split" && this.view === "compare") {
      this.split = now[0] / this.canvas.width;
    }
    this.set({ pointer: now });
  }

  fit() {
    this.set({ zoom: null });
  }

  /** By whole powers of two, at which all pixels are drawn equally large. */
  magnify(steps, at) {
    const power = Math.log2(this.layout().scale[1]);
    this.zoomTo(2 ** ((steps > 0 ? Math.floor(power) : Math.ceil(power)) + steps), at);
  }

  /** Keeps the point `at` of the canvas where it is. */
  zoomTo(zoom, at) {
    const old = this.layout();
    zoom = Math.min(zoom, Viewer.MOST_ZOOM);
    this.zoom = zoom > Math.min(old.fitting, 0.99) ? zoom : null;
    if (at) {
      const growth = zoom / old.scale[1];
      this.centre = at.map((point, axis) =>
        (point - old.corner[axis] - (point - old.room[axis] / 2) / growth) / old.extent[axis]);
    }
    this.draw();
  }

  /** Where the frame lies on the canvas. Pairs are across and down. */
  layout() {
    const { after: { width, height }, aspect } = this.pictures;
    const room = [this.stage.clientWidth, this.stage.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    const fitting = Math.min(room[0] / (width * aspect), room[1] / height);
    const scale = [aspect, 1].map((factor) => factor * (this.zoom ?? fitting));
    const extent = [width * scale[0], height * scale[1]];
    const centre = this.centre.map((share, axis) => {
      const margin = Math.min(0.5, room[axis] / 2 / extent[axis]);
      return Math.max(margin, Math.min(share, 1 - margin));
    });
    const corner = centre.map((share, axis) => Math.round(room[axis] / 2 - share * extent[axis]));
    return { room, fitting, scale, extent, centre, corner };
  }

  /** What was removed, about a flat mid-grey. */
  tint() {
    if (this.tinted?.gain !== this.gain) {
      const [{ removed }, { gain }] = [this.pictures, this];
      const { width, height } = removed;
      const changes = new Int8Array(readPixels(removed, 0, 0, width, height).buffer);
      const image = new ImageData(width, height);
      const { data } = image;
      for (let i = 0; i < data.length; i += 4) {
        data[i] = data[i + 1] = data[i + 2] = 128 + gain * changes[i];
        data[i + 3] = 255;
      }
      this.tinted = { gain, canvas: new OffscreenCanvas(width, height) };
      this.tinted.canvas.getContext("2d").putImageData(image, 0, 0);
    }
    return this.tinted.canvas;
  }

  draw() {
    if (!this.pictures) return;
    const layout = this.layout();
    const { room, scale, extent, corner } = layout;
    this.centre = layout.centre;
    this.split = Math.max(0, Math.min(this.split, 1));
    // Setting the size also clears the canvas, and its clip.
    [this.canvas.width, this.canvas.height] = room;
    const context = this.canvas.getContext("2d");
    context.imageSmoothingEnabled = !this.zoom && scale[1] < 3;
    context.imageSmoothingQuality = scale[1] < 1 ? "medium" : "low";
    const paint = (picture) => context.drawImage(picture, ...corner, ...extent);
    paint(this.view === "removed" ? this.tint() : this.pictures[this.view === "before" ? "before" : "after"]);
    if (this.view === "compare") {
      context.save();
      context.rect(0, 0, Math.round(this.split * room[0]), room[1]);
      context.clip();
      paint(this.pictures.before);
      context.restore();
    }
    if (this.drawsFindings) this.drawFindings(context, layout);
    if (this.drawsRegion) this.outline.draw(this.pictures, layout);
    this.label(layout);
  }

  drawFindings(context, { scale, extent, corner }) {
    const shapes = new Path2D();
    const [left, top] = about.crop ?? [0, 0];
    const reach = left + this.pictures.after.width + top + this.pictures.after.height;
    for (const { rho, theta } of this.findings.lines ?? []) {
      const [cos, sin] = [Math.cos, Math.sin].map((part) => part((theta * Math.PI) / 180));
      shapes.moveTo(rho * cos - reach * sin, rho * sin + reach * cos);
      shapes.lineTo(rho * cos + reach * sin, rho * sin - reach * cos);
    }
    for (const { x, y, r } of this.findings.circles ?? []) {
      shapes.moveTo(x + r, y);
      shapes.arc(x, y, r, 0, 2 * Math.PI);
    }
    // Findings count from the middle of the first pixel, before any crop. The pen is not scaled with them.
    const placed = new Path2D();
    placed.addPath(shapes, new DOMMatrix().translate(...corner).scale(...scale).translate(0.5 - left, 0.5 - top));
    context.beginPath();
    context.rect(...corner, ...extent);
    context.clip();
    Object.assign(context, { strokeStyle: "#ffd84d", lineWidth: 2 * devicePixelRatio });
    context.stroke(placed);
  }

  /** Brings the captions and the controls into line with what is drawn. */
  label({ scale, corner }) {
    const { view, split, zoom } = this;
    for (const button of $$("[data-view]")) button.ariaPressed = button.dataset.view === view;
    $("#draw").ariaPressed = this.drawsFindings;
    $("#region").ariaPressed = this.drawsRegion;
    $("#outline").toggleAttribute("hidden", !this.drawsRegion);
    $("#fit").ariaPressed = !zoom;
    $("#zoom").value = `${Math.round(scale[1] * 100)}%`;
    $("#gain").hidden = view !== "removed";
    $("#divider").hidden = view !== "compare";
    $("#divider").style.left = `${split * 100}%`;
    $("#divider").ariaValueNow = Math.round(split * 100);
    $("#right").hidden = view === "before" || view === "removed";
    $("#left").textContent = { after: "", removed: "What the filter removed; flat grey is zero" }[view] ?? "Before";
    this.stage.classList.toggle("zoomed", Boolean(zoom));

    const { width, height } = this.pictures.removed;
    const [x, y] = this.pointer?.map((point, axis) => Math.floor((point - corner[axis]) / scale[axis])) ?? [];
    const isInside = x >= 0 && x < width && y >= 0 && y < height;
    $("#probe").textContent = isInside ? describePixel(this.pictures, x, y) : "";
  }
}
