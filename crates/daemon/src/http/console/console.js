// The entry point. It polls the daemon, and opens the stream that the address names.

import { TIMEOUT_MS, fetchJson, wantsSecret } from "./api.js";
import { alarm } from "./health.js";
import { Overview } from "./overview.js";
import { StreamView } from "./stream.js";
import { setText, sleep } from "./util.js";

const POLL_MS = 500;
const OUTAGES = {
  offline: "The daemon does not answer.",
  locked: "The secret has changed.",
};

const overview = new Overview(document.querySelector(".overview"));
const signIn = document.querySelector(".sign-in");
let catalogue, latest, view;

function showHeader(text, isFault, alarms) {
  const device = document.querySelector(".device");
  setText(device, text);
  device.classList.toggle("fault", isFault);
  document.title = alarms.length ? `⚠ ${alarms.join(", ")} · despeckle` : "despeckle";
}

function show() {
  const { daemon, streams, askedAt } = latest;
  signIn.hidden = true;
  const lost = daemon.device_lost;
  const alarms = [lost && "device failed", ...streams.map(alarm)].filter(Boolean);
  showHeader(lost ? `A device has failed. Now on ${daemon.device}` : daemon.device, lost, alarms);
  const open = streams.find(({ name }) => `#${encodeURIComponent(name)}` === location.hash) ?? streams[0];
  if (open?.name !== view?.name) {
    view?.root.remove();
    view = open && new StreamView(open, catalogue, document.querySelector("main"));
  }
  overview.show(streams, open?.name);
  view?.update(open, daemon, askedAt);
}

function showOutage(outage) {
  latest = undefined;
  signIn.hidden = outage !== "locked";
  showHeader(OUTAGES[outage], true, [outage === "locked" ? "secret changed" : outage]);
  overview.showOutage(outage);
  view?.showOutage(outage);
}

/** Returns whether to go on. Once the secret is refused, each further request would prompt for it again. */
async function poll() {
  // A browser holds back a 401 while it prompts for the password, and to give up would close the prompt.
  const patience = new AbortController();
  const timer = setTimeout(async () => ((await wantsSecret()) ? showOutage("locked") : patience.abort()), TIMEOUT_MS);
  const get = (path) => fetchJson(path, { signal: patience.signal });
  try {
    // The daemon that comes back after an outage may be another version.
    if (!latest) catalogue = await get("api/stages");
    latest = { askedAt: performance.now(), daemon: await get("api/daemon"), streams: await get("api/streams") };
  } catch (error) {
    showOutage(error.status === 401 ? "locked" : "offline");
    return error.status !== 401;
  } finally {
    clearTimeout(timer);
  }
  show();
  return true;
}

signIn.onclick = () => location.reload();
onhashchange = () => latest && show();
// A hidden tab polls too, for the sake of its title.
while (await poll()) await sleep(POLL_MS);
