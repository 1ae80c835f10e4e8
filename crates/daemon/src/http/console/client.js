// One stream's status as last heard, and the changes that are on their way to it.

import { HttpError, fetchJson, streamPath } from "./api.js";

const REFUSAL_MS = 15000;

export class StreamClient {
  /** The highest values that the daemon allows, for each step of the chain. */
  limits = [];
  isSending = false;
  #limitsChain;
  #queue = [];
  #changedAt = -Infinity;
  #refusal;

  constructor(status, onChange) {
    Object.assign(this, { status, onChange, path: streamPath(status.name) });
  }

  /** Why the latest change failed, for a while. */
  get refusal() {
    return performance.now() - this.#refusal?.at < REFUSAL_MS ? this.#refusal.text : undefined;
  }

  /** A poll that began before a change ended may not have that change yet. */
  update(status, askedAt) {
    if (askedAt > this.#changedAt) {
      this.status = status;
      if (this.#refusal?.isOutage) this.#refusal = undefined;
    }
    this.#fetchLimits();
    this.onChange();
  }

  set(field, value) {
    this.patch(field, () => ({ [field]: value }));
  }

  /** `fields` is called when the change's turn comes, so that it builds on those before it that succeeded. */
  patch(key, fields) {
    this.#enqueue(key, () => fetchJson(this.path, { method: "PATCH", body: JSON.stringify(fields(this.status)) }));
  }

  post(action) {
    this.#enqueue(action, () => fetchJson(`${this.path}/${action}`, { method: "POST" }));
  }

  /** Each change is a request of its own, so a refusal loses no other. Of a run with one key, the last wins. */
  async #enqueue(key, send) {
    if (this.#queue.at(-1)?.key === key) this.#queue.pop();
    this.#queue.push({ key, send });
    if (this.isSending) return;
    this.isSending = true;
    this.#refusal = undefined;
    while (this.#queue.length) {
      await this.#queue.shift().send().then((status) => (this.status = status), (error) => this.#refuse(error));
      this.#changedAt = performance.now();
    }
    this.isSending = false;
    await this.#fetchLimits();
    this.onChange();
  }

  #refuse(error) {
    const isOutage = !(error instanceof HttpError) || error.status === 401;
    const text = isOutage ? "The daemon did not confirm the change" : `Refused: ${error.message}`;
    this.#refusal = { text, isOutage, at: performance.now() };
    // A reload may have lowered them.
    this.#limitsChain = undefined;
  }

  async #fetchLimits() {
    const { chain } = this.status;
    if (chain === this.#limitsChain || this.isSending) return;
    const answer = await fetchJson(`${this.path}/limits`).catch(() => null);
    if (answer && chain === this.status.chain) [this.limits, this.#limitsChain] = [answer.steps, chain];
  }
}
