// What is wrong with a stream, in words.

/** In any other state, a stream's figures describe the past or the "no signal" card. */
export const hasSignal = ({ state }) => state === "live" || state === "frozen";

const ofSinks = (status, field) => status.sinks.map((sink) => sink[field] && `${sink.sink}: ${sink[field]}`);

export const errors = (status) => [status.error, ...ofSinks(status, "error")].filter(Boolean);

export function warnings(status) {
  const overload = status.overloaded && "Overloaded: the filter is too slow for the frame rate";
  return [status.warning, overload, ...ofSinks(status, "warning")].filter(Boolean);
}

/** One word for what the state does not tell. */
export function trouble(status) {
  if (!hasSignal(status)) return undefined;
  if (errors(status).length) return "error";
  if (status.overloaded) return "overloaded";
  return warnings(status).length ? "warning" : undefined;
}

/** What the tab's title says of the stream, if anything. */
export function alarm(status) {
  const word = hasSignal(status) ? trouble(status) : status.state;
  return word && `${status.name}: ${word}`;
}

export function showState(badge, state) {
  badge.textContent = badge.dataset.state = state;
}
