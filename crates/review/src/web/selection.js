
// Decides which clips of a batch are doubtful, and which files are listed in what order.

/** Without case or accents, however they are encoded. */
const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

/** Of a set of cropped scans only some fill the frame, but nearly all have this share of it. */
const CROPPED = 0.75;

/**
 * Marks the rare flags as doubts. One that most clips share is a trait of the batch, such as a set of
 * cropped pictures, and would only bury the rest. Returns those: a flag of each, and how many clips have it.
 */
function weighFlags(clips) {
  // Clips whose region was given say nothing of what is usual for `auto`.
  const groups = [true, false].map((auto) => clips.filter(({ summary }) => Boolean(summary.auto) === auto));
  return groups.flatMap((peers) => {
    const alike = new Map();
    for (const flag of peers.flatMap(({ flags }) => flags)) {
      if (flag.doubt !== "rare") continue;
      const key = flag.kind === "warned" ? flag.text.replace(/^.*: |\d+/g, "") : flag.kind;
      if (!alike.has(key)) alike.set(key, []);
      alike.get(key).push(flag);
    }
    const cropped = peers.filter(({ summary }) => summary.region.share >= CROPPED);
    const isUsual = (flags) => (flags[0].kind === "filled" ? cropped : flags).length > peers.length / 2;
    for (const flags of alike.values()) flags.forEach((flag) => (flag.isDoubt = !isUsual(flags)));
    return [...alike.values()].filter(isUsual).map((flags) => ({ flag: flags[0], count: flags.length }));
  });
}

const isDoubtful = ({ flags }) => flags.some(({ isDoubt }) => isDoubt);

/** Each has a title, and a test of an entry. */
const FILTERS = {
  all: ["All files", () => true],
  doubtful: ["Doubtful", isDoubtful],
  ...Object.fromEntries(Object.entries(FLAG_TITLES).map(([kind, title]) =>
    [kind, [title, ({ flags }) => flags.some((flag) => flag.kind === kind)]])),
  plain: ["Not doubtful", (entry) => entry.summary?.region && !isDoubtful(entry)],
  unknown: ["No region recorded", ({ summary }) => summary && !summary.region],
  failed: ["Failed", ({ state }) => state === "failed"],
  skipped: ["Skipped", ({ state }) => state === "skipped"],
};

/** Each has a title, and a number to sort clips by. Those that have none come last, and ties go by name. */
const SORTS = {
  doubt: ["Doubtful first", ({ flags }) => {
    const gravest = flags.find(({ isDoubt }) => isDoubt);
    return gravest && Object.keys(FLAG_TITLES).indexOf(gravest.kind);
  }],
  name: ["By name", () => 0],
  small: ["Smallest region first", ({ summary }) => summary.region?.share],
  large: ["Largest region first", ({ summary }) => summary.region && -summary.region.share],
  noise: ["Noisiest first", ({ summary }) => summary.sigma && -summary.sigma],
  short: ["Shortest first", ({ summary }) => summary.frames],
};

class Batch {
  constructor(lines) {
    const { compare } = new Intl.Collator("en", { numeric: true });
    this.entries = lines.sort((a, b) => compare(a.name, b.name)).map((line) => {
      const flags = line.summary ? flagsOf(line.summary, line.why) : [];
      return { ...line, flags, words: fold([line.name, line.why, ...flags.map(({ text }) => text)].join("\n")) };
    });
    this.traits = weighFlags(this.entries.filter(({ summary }) => summary?.region));
  }

  count(filter) {
    return this.entries.filter(FILTERS[filter][1]).length;
  }

  /** The entries that are asked for, by state. */
  select({ find, show, sort }) {
    const text = fold(find);
    const matches = this.entries.filter((entry) => FILTERS[show][1](entry) && entry.words.includes(text));
    const [failed, reviewed, skipped] = ["failed", "reviewed", "skipped"].map((state) => matches.filter((entry) => entry.state === state));
    const rank = (entry) => SORTS[sort][1](entry) ?? Number.MAX_VALUE;
    return { failed, reviewed: reviewed.sort((a, b) => rank(a) - rank(b)), skipped };
  }
}
