// Requests to the daemon.

export const TIMEOUT_MS = 5000;

/** An answer that is not a success. Any other error means that no answer came. */
export class HttpError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// A page that was opened with a password in its address may not pass that on to fetch.
export const address = (path) => new URL(path, location.origin + location.pathname);
export const streamPath = (name) => `api/streams/${encodeURIComponent(name)}`;

async function request(path, options) {
  const response = await fetch(address(path), { signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new HttpError(response.status, body.error ?? `HTTP status ${response.status}`);
}

export const fetchJson = async (path, options) => (await request(path, options)).json();
export const fetchPicture = async (path) => createImageBitmap(await (await request(path)).blob());

/** Whether the daemon is up and has a secret. Without credentials, the browser prompts for none. */
export const wantsSecret = () =>
  request("healthz", { credentials: "omit" }).then(() => false, (error) => error.status === 401);
