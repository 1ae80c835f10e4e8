
// Puts the page together, and binds its controls.

if (!$("script.summary")) $("h1").textContent = "This page is cut short";
const summary = readBlock("summary");
const frames = readLines("frames");
const viewer = new Viewer();
const reel = new Reel(frames, summary, show);
const plots = new Plots(frames, (time) => seek(reel.placeNear(time)));

function list(selector, pairs) {
  $(selector).replaceChildren(...pairs.flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, ...breakable(text))]));
}

function describeFinding(found) {
  const fields = (item) => Object.entries(item ?? {}).map(([key, value]) => `${key}\u00a0${formatNumber(value)}`);
  return (Array.isArray(found) ? found.map((item) => fields(item).join(", ")) : fields(found)).join("\n") || "none";
}

const describePlace = (index) => `frame ${index} · ${frames[index].time.toFixed(3)} s`;

function show(pictures) {
  const frame = frames[pictures.frame];
  const findings = frame.findings ?? {};
  viewer.show(pictures, findings);
  plots.show(frame);
  $("#place").value = describePlace(pictures.frame);
  $("#seek").value = reel.wanted;
  const shape = Math.abs(pictures.aspect - 1) < 0.005 ? "" : `, pixels ${pictures.aspect.toFixed(2)}:1`;
  const measures = Object.entries(MEASURES).filter(([key]) => key in frame);
  list("#measures", [
    ["Shown as", `${pictures.after.width}×${pictures.after.height}${shape}, ${pictures.isLossless ? "PNG" : "JPEG"}`],
    ...measures.map(([key, title]) => [title, formatMeasure(frame[key])]),
    ...(frame.idle ? [["Not filtered", "no scan was found on it"]] : []),
  ]);
  list("#findings", Object.entries(findings).map(([stage, found]) => [stage, describeFinding(found)]));
}

/** Says what is lossy, and what is left out. */
function describeContents() {
  const [{ step, lossless }, held] = [summary, reel.blocks.length];
  const notice = (text) => make("span", { className: "notice" }, text);
  const thinned = `To keep within ${about.budget / 1e6} MB, only one frame in ${step} has pictures: ${held} of ${frames.length}. The plots cover all. `;
  const lossy = `From frame ${lossless * step} on, before and after are JPEG of quality ${about.quality}. `;
  $("#holds").append(
    step > 1 ? notice(thinned) : "Every frame, at full size. ",
    lossless < held ? notice(lossy) : "Before and after are PNG. ",
    about.lossy ? notice("The output's format is lossy. Its encoder changes the frames further, outside the region too, and this page does not show that. ") : "",
    "What was removed is the filter's change in luma, up to 127 levels, without anything that is drawn. All is shown in 8 bits, without alpha or sound.",
  );
}

/** Alone, a page cannot tell what is rare, so it stresses all that was not asked for. */
function describeAudit() {
  const { region } = summary;
  const box = region.box[2] ? ` · box ${region.box.join(", ")}` : "";
  $("#audit").append(
    make("p", { className: "quiet" }, describeRegion(region) + box),
    ...flagsOf(summary).map(({ text, doubt }) => make("p", { className: doubt === "never" ? "quiet" : "notice" }, text)),
  );
}

/** Only the index knows a page's neighbours. It gets back the search, filter and order that it gave. */
function linkToIndex() {
  const given = new URLSearchParams(location.hash.slice(1));
  const name = given.get("index")?.replace(/[^\w.%-]/gu, encodeURIComponent);
  const index = name ? about.index.replace(/[^/]*$/, () => name) : about.index;
  given.delete("index");
  given.set("from", about.link);
  $("#index").href = `${index}#${given}`;
  for (const go of ["previous", "next"]) $(`#${go}-clip`).href = `${index}#go=${go}&${given}`;
  $("nav").hidden = false;
}

function setPlaying(isPlaying) {
  if (isPlaying && reel.blocks.length > 1 && reel.seconds > 0) reel.play();
  else reel.pause();
  $("#play").textContent = reel.anchor ? "Pause" : "Play";
}

function seek(place) {
  setPlaying(false);
  reel.go(place);
}

const step = (count) => seek(reel.wanted + count);
const togglePlaying = () => setPlaying(!reel.anchor);
const toggleFindings = () => viewer.set({ drawsFindings: !viewer.drawsFindings });
const toggleRegion = () => viewer.set({ drawsRegion: !viewer.drawsRegion });
const moveDivider = (direction) => viewer.set({ split: viewer.split + direction / 20 });
const arrow = (direction) => (event) =>
  event.target === $("#divider") ? moveDivider(direction) : step(direction * (event.shiftKey ? 10 : 1));

const KEYS = {
  " ": togglePlaying,
  arrowleft: arrow(-1),
  arrowright: arrow(1),
  home: () => seek(0),
  end: () => seek(Infinity),
  c: () => viewer.set({ view: "compare" }),
  b: () => viewer.set({ view: "before" }),
  a: () => viewer.set({ view: "after" }),
  r: () => viewer.set({ view: "removed" }),
  "[": () => moveDivider(-1),
  "]": () => moveDivider(1),
  "+": () => viewer.magnify(1),
  "=": () => viewer.magnify(1),
  "-": () => viewer.magnify(-1),
  0: () => viewer.fit(),
  f: toggleFindings,
  o: toggleRegion,
  i: () => $("#index").click(),
  p: () => $("#previous-clip").click(),
  n: () => $("#next-clip").click(),
};

function bindControls() {
  document.onkeydown = (event) => {
    const action = KEYS[event.key.toLowerCase()];
    const isBrowsers = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (!action || isBrowsers || (event.key === " " && event.target.matches("button, select"))) return;
    event.preventDefault();
    action(event);
  };
  // A click takes no focus, so that Space and the arrows still drive the clip afterwards.
  for (const control of $$("button, #divider")) control.onmousedown = (event) => event.preventDefault();
  for (const button of $$("[data-view]")) button.onclick = () => viewer.set({ view: button.dataset.view });
  $("#gain").onchange = ({ target }) => viewer.set({ gain: Number(target.value) });
  $("#draw").onclick = toggleFindings;
  $("#region").onclick = toggleRegion;
  $("#in").onclick = KEYS["+"];
  $("#out").onclick = KEYS["-"];
  $("#fit").onclick = KEYS[0];
  $("#play").onclick = togglePlaying;
  $("#back").onclick = () => step(-1);
  $("#next").onclick = () => step(1);
  $("#seek").oninput = ({ target }) => seek(target.valueAsNumber);
  $("#speed").onchange = ({ target }) => {
    reel.speed = Number(target.value);
    setPlaying(reel.anchor);
  };
}

const name = about.input.split("/").at(-1);
document.title = `${name} · despeckle review`;
document.body.classList.toggle("still", frames.length === 1);
$("h1").textContent = name;
$("#facts").textContent = describeClip(summary);
$("#stage").style.setProperty("--shape", summary.width / summary.height);
// The slider beside it must not change its length while it is dragged.
$("#place").style.width = `${describePlace(frames.length - 1).length}ch`;
$("#seek").max = reel.blocks.length - 1;
$("#found").hidden = !frames.some((frame) => frame.findings);
$("#draw").hidden = !frames.some(({ findings }) => findings?.lines || findings?.circles);
list("#settings", [["input", about.input], ["output", about.output], ...about.settings]);
if (about.lossy) $("#right").textContent = "After, not yet encoded";
document.body.classList.toggle("alone", !about.index);
if (about.index) linkToIndex();
describeAudit();
describeContents();
await reel.go(0);
bindControls();
