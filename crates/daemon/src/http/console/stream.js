// The open stream: its picture, controls and readouts.

import { address } from "./api.js";
import { StreamClient } from "./client.js";
import { errors, hasSignal, showState, warnings } from "./health.js";
import { Outline } from "./outline.js";
import { Parameters } from "./parameters.js";
import { Readouts, showRecording } from "./readouts.js";
import { RegionEditor } from "./region.js";
import { clone, make, setChildren, setText } from "./util.js";
import { Viewer } from "./viewer.js";

function describeRegion({ region, region_setting: setting }) {
  const shape = setting.includes(" ") ? "corners" : setting.includes(",") ? "rectangle" : setting;
  if (!region) return shape;
  return `${shape} · ${region.view === "idle" ? "no scan found" : `${Math.round(100 * region.share)}% filtered`}`;
}

export class StreamView {
  constructor(status, catalogue, parent) {
    this.name = status.name;
    this.root = parent.appendChild(clone("stream"));
    this.part("h2").textContent = this.name;
    const client = (this.client = new StreamClient(status, () => this.show()));
    this.viewer = new Viewer(this.part(".viewer"), client.path);
    this.outline = new Outline(this.part(".outline"), client.path);
    this.editor = new RegionEditor(this.part(".editor"), (region) => client.set("region", region));
    this.parameters = new Parameters(this.part(".plain"), this.part(".advanced"), catalogue.stages, client);
    this.readouts = new Readouts(this.part(".readouts"));
    this.part(".presets").append(...catalogue.presets.map(({ name }) => make("button", name, { value: name })));
    this.connectButtons();
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  /** The buttons that each stand for one value of a setting. */
  choices(group) {
    return this.part(group).querySelectorAll(":scope > [value], :scope > .row > [value]");
  }

  connectButtons() {
    const { client } = this;
    for (const [group, field] of [[".presets", "preset"], [".region", "region"], [".marks", "marks"]]) {
      for (const button of this.choices(group)) button.onclick = () => client.set(field, button.value);
    }
    for (const button of this.choices(".region")) button.addEventListener("click", () => this.edit(false));
    this.part(".edit").onclick = () => this.edit(!this.isEditing);
    this.part(".outlined").onchange = () => this.show();
    this.part(".bypass").onclick = () => client.set("bypass", !client.status.bypass);
    this.part(".record").onclick = () => client.set("recording", !client.status.recording);
    this.part(".save").onclick = () => client.post("save");
    this.part(".revert").onclick = () => client.post("revert");
    this.part(".chain button").onclick = () => this.copyChain();
    this.part(".snapshot").href = address(`${client.path}/snapshot.png`);
    this.part(".unfiltered").href = address(`${client.path}/snapshot.png?unfiltered=1`);
    this.part(".download").href = address("api/config.toml");
  }

  edit(isEditing) {
    this.isEditing = isEditing;
    if (isEditing) this.part(".viewer").scrollIntoView({ block: "nearest" });
    this.show();
  }

  /** Plain HTTP has the Clipboard API on loopback alone. If all fails, the text is at least selected. */
  async copyChain() {
    const text = this.part(".chain textarea");
    text.select();
    try {
      await navigator.clipboard.writeText(text.value);
    } catch {
      document.execCommand("copy");
    }
  }

  update(status, daemon, askedAt) {
    this.hasFile = daemon.has_file;
    this.setOutage(undefined);
    this.readouts.update(status, askedAt);
    this.client.update(status, askedAt);
  }

  showOutage(outage) {
    this.setOutage(outage);
    showState(this.part(".state"), outage);
    for (const past of [".facts", ".notices", ".recording b", ".recording span"]) this.part(past).replaceChildren();
    this.readouts.clear();
  }

  setOutage(outage) {
    this.outage = outage;
    this.viewer.setPaused(Boolean(outage));
    for (const group of this.root.querySelectorAll("fieldset")) group.disabled = Boolean(outage);
  }

  show() {
    if (this.outage) return;
    const { status, isSending } = this.client;
    this.showHealth(status);
    this.viewer.show(status);
    this.outline.show(status, this.part(".outlined").checked && hasSignal(status));
    showRecording(this.part(".recording"), status);
    // The controls are ahead of the status until the last change has arrived.
    if (isSending) return;
    this.showButtons(status);
    this.showRegion(status);
    this.showSaving(status);
    this.parameters.show();
    setText(this.part(".chain textarea"), status.chain);
  }

  showHealth(status) {
    showState(this.part(".state"), status.state);
    const facts = [status.size?.join(" × "), `${status.fps.toFixed(0)} fps`, `${status.dropped} dropped`];
    setText(this.part(".facts"), hasSignal(status) ? facts.join(" · ") : "No frames are arriving");
    const items = (texts, className) => texts.filter(Boolean).map((text) => make("li", text, { className }));
    const faults = items([this.client.refusal, ...errors(status)], "fault");
    setChildren(this.part(".notices"), [...faults, ...items(warnings(status), "")]);
  }

  showButtons(status) {
    const chosen = { ".presets": status.preset, ".region": status.region_setting, ".marks": status.marks };
    for (const [group, value] of Object.entries(chosen)) {
      for (const button of this.choices(group)) button.ariaPressed = button.value === value;
    }
    this.part(".bypass").ariaPressed = status.bypass;
    Object.assign(this.part(".record"), { hidden: status.recording === null, ariaPressed: status.recording });
  }

  showRegion(status) {
    // The "no signal" card need not have the size of the frames.
    const isEditing = Boolean(this.isEditing) && hasSignal(status);
    Object.assign(this.part(".edit"), { ariaPressed: isEditing, disabled: !hasSignal(status) });
    this.editor.show(status, isEditing);
    setText(this.part(".region legend span"), describeRegion(status));
    this.part(".blanks").hidden = !status.blank_outside;
  }

  showSaving({ unsaved }) {
    const settled = this.hasFile ? "Settings are saved" : "No configuration file";
    setText(this.part(".unsaved"), unsaved.length ? `Unsaved: ${unsaved.join(", ")}` : settled);
    this.part(".saving").classList.toggle("changed", unsaved.length > 0);
    this.part(".revert").disabled = !unsaved.length;
    Object.assign(this.part(".save"), { disabled: !unsaved.length, hidden: !this.hasFile });
    this.part(".download").hidden = this.hasFile;
  }
}
