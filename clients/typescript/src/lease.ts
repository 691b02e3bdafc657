// Knowing whether a delivery is still ours.

/** Follows the bridge's deadline for one delivery, on the clock of `performance.now`. */
export class Lease {
  readonly #extendUntil: number;
  #lapsesAt: number;

  constructor(arrivedAt: number, ackDeadlineMs: number, maxExtensionMs: number) {
    this.#extendUntil = arrivedAt + maxExtensionMs;
    this.#lapsesAt = arrivedAt + ackDeadlineMs;
  }

  /** Says whether to send an Extend now. One that comes too late does not bring the lease back. */
  extend(ackDeadlineMs: number): boolean {
    const now = performance.now();
    const due = now < this.#extendUntil;
    if (due && now < this.#lapsesAt) this.#lapsesAt = now + ackDeadlineMs;
    return due;
  }

  /** The bridge has taken the delivery back, and another member may be past it by now. */
  lapsed(): boolean {
    return performance.now() >= this.#lapsesAt;
  }
}
