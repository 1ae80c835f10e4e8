
// Lists a batch. Only what is asked for becomes elements, so thousands of files stay quick.
//
// The search, filter and order are kept after the `#` of the address. Each link hands them to a clip's page, which
// hands them back with `from`, its own link, and perhaps `go`, the neighbour that is wanted.

/** How many of each state are shown at first. A few failures must not push the clips out of sight. */
const FIRST = { failed: 10, reviewed: 120, skipped: 10 };
const MORE = 480;
const DEFAULTS = { find: "", show: "all", sort: "doubt" };
const batch = new Batch(readLines("entries"));

const readControls = () => Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, $(`#${name}`).value]));
const chosen = () => Object.entries(readControls()).filter(([name, value]) => value !== DEFAULTS[name]);

/** A page may have been written for the index of a shard, so it is told which index this is. */
const addressOf = (link) => `${link}#${new URLSearchParams([["index", location.pathname.split("/").at(-1)], ...chosen()])}`;

function item({ name, why, link, summary, flags }) {
  const cut = name.lastIndexOf("/") + 1;
  const folder = cut ? make("span", { className: "folder" }, ...breakable(name.slice(0, cut))) : "";
  const title = make("b", {}, folder, ...breakable(name.slice(cut)));
  const quiet = (text) => make("span", { className: "quiet" }, text);
  if (!link) return make("li", {}, title, quiet(why));
  return make("li", { className: isDoubtful({ flags }) ? "doubtful" : "" }, make("a", { href: addressOf(link) },
    make("img", { src: summary.thumbnail, alt: "" }),
    title,
    ...flags.map(({ text, isDoubt }) => make("span", { className: `flag ${isDoubt ? "notice" : "quiet"}`, title: text }, text)),
    make("span", { className: "quiet facts" }, summary.region ? describeRegion(summary.region) : "no region recorded"),
    quiet(describeClip(summary))));
}

/** With the lists as long as they were, the browser can scroll to where it was after Back. */
function remember() {
  const lengths = Object.keys(FIRST).map((state) => [state, Math.max(FIRST[state], $(`#${state} ul`).children.length)]);
  history.replaceState(Object.fromEntries(lengths), "", `#${new URLSearchParams(chosen())}`);
}

function fill(state, matches, length) {
  const section = $(`#${state}`);
  const [heading, list, button] = section.children;
  const extend = (count) => {
    list.append(...matches.slice(list.children.length, list.children.length + count).map(item));
    const left = matches.length - list.children.length;
    button.hidden = left === 0;
    button.textContent = `Show more (${left.toLocaleString("en")} left)`;
  };
  section.hidden = matches.length === 0;
  heading.textContent = `${state} · ${matches.length.toLocaleString("en")}`;
  button.onclick = () => {
    extend(MORE);
    remember();
  };
  list.replaceChildren();
  extend(length);
}

function list(lengths, note = "") {
  const selected = batch.select(readControls());
  for (const state in FIRST) fill(state, selected[state], lengths[state]);
  $("#nothing").hidden = Object.values(selected).some((matches) => matches.length > 0);
  $("#end").textContent = note;
  remember();
}

function followAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  for (const name in DEFAULTS) {
    $(`#${name}`).value = asked.get(name) ?? DEFAULTS[name];
    // A list that has no such option is left empty.
    $(`#${name}`).value ||= DEFAULTS[name];
  }
  const { reviewed } = batch.select(readControls());
  const place = reviewed.findIndex(({ link }) => link === asked.get("from"));
  if (place < 0) return list(history.state ?? FIRST);
  const step = { next: 1, previous: -1 }[asked.get("go")];
  if (reviewed[place + step]) return location.replace(addressOf(reviewed[place + step].link));
  const note = step ? `That was the ${step > 0 ? "last" : "first"} clip in this list.` : "";
  list({ ...FIRST, reviewed: place + FIRST.reviewed }, note);
  const tile = $("#reviewed ul").children[place];
  tile.scrollIntoView({ block: "center" });
  tile.firstChild.focus({ preventScroll: true });
}

function describeBatch() {
  const [failed, skipped, doubtful] = ["failed", "skipped", "doubtful"].map((filter) => batch.count(filter));
  const [all, number] = [batch.entries.length, (count) => count.toLocaleString("en")];
  const reviewed = `${number(all - failed - skipped)} reviewed${doubtful ? ` (${number(doubtful)} doubtful)` : ""}`;
  $("#facts").textContent = `${counted(all, "file")}: ${reviewed}, ${number(failed)} failed, ${number(skipped)} skipped`;
  $("#traits").append(...batch.traits.map(({ flag: { kind, text }, count }) =>
    make("p", {}, `Usual in this batch, so not counted as doubtful: ${kind === "warned" ? text : FLAG_TITLES[kind]} (${counted(count, "clip")}).`)));
  for (const [value, [title]] of Object.entries(FILTERS)) {
    const count = batch.count(value);
    if (count || value === DEFAULTS.show) $("#show").append(make("option", { value }, `${title} (${number(count)})`));
  }
  $("#sort").append(...Object.entries(SORTS).map(([value, [title]]) => make("option", { value }, title)));
}

describeBatch();
followAddress();
window.onhashchange = followAddress;
for (const name in DEFAULTS) {
  $(`#${name}`).oninput = () => {
    list(FIRST);
    scrollTo(0, 0);
  };
}
