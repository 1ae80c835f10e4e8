
// Lists a batch. Only what is asked for becomes elements, so thousands of files stay quick.

/** How many of each state are shown at first. A few failures must not push the clips out of sight. */
const FIRST = { failed: 10, reviewed: 120, skipped: 10 };
const MORE = 480;
const entries = readLines("entries");

function item({ name, why, link, summary }) {
  const cut = name.lastIndexOf("/") + 1;
  const folder = make("span", { className: "folder" }, ...breakable(name.slice(0, cut)));
  const words = [make("b", {}, folder, ...breakable(name.slice(cut))), make("span", { className: "quiet" }, why ?? describeClip(summary))];
  if (!link) return make("li", {}, ...words);
  return make("li", {}, make("a", { href: link }, make("img", { src: summary.thumbnail, alt: "" }), ...words));
}

function fill(state, matches) {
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
  button.onclick = () => extend(MORE);
  list.replaceChildren();
  extend(FIRST[state]);
}

function filter() {
  const text = $("input").value.toLowerCase();
  const matches = entries.filter(({ name, why }) => `${name}\n${why ?? ""}`.toLowerCase().includes(text));
  for (const state in FIRST) fill(state, matches.filter((entry) => entry.state === state));
  $("#nothing").hidden = matches.length > 0;
}

const tally = ["reviewed", "failed", "skipped"].map((state) =>
  `${entries.filter((entry) => entry.state === state).length.toLocaleString("en")} ${state}`);
$("#facts").textContent = `${counted(entries.length, "file")}: ${tally.join(", ")}`;
$("input").oninput = filter;
// On the way back from a clip, the browser may restore the filter's text.
window.onpageshow = ({ persisted }) => persisted || filter();
