
// The values of one pixel, in the file's own units.

/** Red, green, blue and alpha, row after row. */
function readPixels(bitmap, x, y, width = 1, height = 1) {
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.drawImage(bitmap, -x, -y);
  return context.getImageData(0, 0, width, height).data;
}

/** The luma samples before and after, and whether they and their difference are exact. */
function readSamples({ samples: { bits, range: [black, white] }, exact, before, removed, isLossless }, x, y) {
  if (exact.length) {
    const pair = exact.map((bitmap) => readPixels(bitmap, x, y)).map(([red, green]) => (bits > 8 ? 256 * red + green : red));
    return { pair, isPairExact: true, isChangeExact: true };
  }
  const [[red, green, blue], [level]] = [readPixels(before, x, y), new Int8Array(readPixels(removed, x, y).buffer)];
  const step = (white - black) / 255;
  const first = Math.round(black + step * (0.299 * red + 0.587 * green + 0.114 * blue));
  // What was removed saturates, and in limited range it leaves out what is below black or above white.
  const isChangeExact = Math.abs(level) < 127 && step === 1;
  return { pair: [first, first - Math.round(step * level)], isPairExact: isLossless && isChangeExact, isChangeExact };
}

/** With no more digits than the file's values, or the 16 bits that they were rounded to, can have. */
function formatValue(value) {
  const { slope, exact } = about.units;
  if (exact && Number.isInteger(value)) return String(value);
  const magnitude = (number) => Math.floor(Math.log10(Math.abs(number)));
  const digits = exact ? 7 : Math.max(1, Math.min(magnitude(value) - magnitude(slope) + 1, 12));
  return String(Number(value.toPrecision(digits)));
}

function describePixel(pictures, x, y) {
  const { slope, intercept, name, exact, no_data: noData } = about.units;
  const { pair, isPairExact, isChangeExact } = readSamples(pictures, x, y);
  const qualified = (text, isExact) => `${isExact && exact ? "" : "about "}${text}${name ? ` ${name}` : ""}`;
  const values = qualified(pair.map((sample) => formatValue(slope * sample + intercept)).join(" → "), isPairExact);
  return [
    `${x}, ${y}`,
    pair[0] === noData ? `${values}, or no data` : values,
    `removed ${qualified(formatValue(slope * (pair[0] - pair[1])), isChangeExact)}`,
    ...(readPixels(pictures.region, x, y)[0] ? [] : ["outside the region"]),
  ].join(" · ");
}
