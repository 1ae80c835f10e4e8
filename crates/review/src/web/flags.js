
// Puts into words what may have gone wrong with a clip.

/** The kinds of flag, the gravest first. */
const FLAG_TITLES = {
  stale: "Page of an earlier run",
  damaged: "Damaged or cut short",
  blanked: "Blanked to black",
  idle: "Not filtered",
  unsure: "Scan area doubtful",
  whole: "Filtered whole",
  filled: "Filtered whole, as a cropped scan",
  warned: "Has warnings",
};

/** A clip may open or end on a blank screen for this share of its frames. */
const BRIEF = 0.1;
/** A scan area with this share of the frame leaves nothing around it. */
const FILLED = 0.99;

/**
 * A flag's `doubt` says when it makes the clip doubtful: "always", "never", or if it is "rare" in the batch.
 * `why` is the latest run's error, if the page is older. The summaries of version 0.1.0 lack all but `frames`.
 */
function flagsOf({ frames, region, auto, salvaged, idle, blanked, whole, unsure, warnings = [] }, why) {
  const flags = [];
  const add = (kind, doubt, detail = "") => flags.push({ kind, doubt, isDoubt: doubt === "always", text: FLAG_TITLES[kind] + detail });
  const within = (count) => (count < frames ? ` in ${count.toLocaleString("en")} of ${counted(frames, "frame")}` : "");
  const byLength = (count) => (count > BRIEF * frames ? "always" : "rare");
  if (why) add("stale", "always", `: ${why}`);
  if (salvaged) add("damaged", "always");
  if (blanked) add("blanked", byLength(blanked), `${within(blanked)}: no scan was found`);
  else if (idle) add("idle", byLength(idle), `${within(idle)}: the screen shows no scan`);
  if (unsure && whole < frames) add("unsure", byLength(unsure), within(unsure));
  if (whole && !auto) add("whole", "never", ", as asked");
  else if (whole === frames) add("whole", "rare", unsure ? ", but it may be a scan" : ", as an ordinary picture");
  else if (whole) add("whole", byLength(whole), within(whole));
  else if (auto && region.share >= FILLED) add("filled", "rare");
  const sentence = (text) => text[0].toUpperCase() + text.slice(1);
  return [...flags, ...warnings.map((warning) => ({ kind: "warned", doubt: "rare", isDoubt: false, text: sentence(warning) }))];
}

function describeRegion({ view, share }) {
  return `${{ scan: "scan", picture: "picture", idle: "idle screen" }[view]} · ${Math.round(100 * share)}%\u00a0filtered`;
}
