// Deciding when a handler may run.

/** A job is either run or dropped, once. */
export interface Job {
  /** Never rejects. */
  run(): Promise<void>;
  drop(): void;
}

/**
 * Runs a bounded number of jobs, and one at a time for each key. It outlives the streams, because a new
 * stream brings again the events that the old one's handlers are still working on.
 */
export class Pool {
  readonly #limit: number;
  readonly #running = new Map<string, Promise<void>>();
  readonly #waiting = new Map<string, Job>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  /**
   * Drops any job that waits under the same key. The bridge has one delivery in flight for a key, so a
   * second means that it has given up on the first.
   */
  submit(key: string, job: Job): void {
    this.#waiting.get(key)?.drop();
    this.#waiting.set(key, job);
    this.#startWaiting();
  }

  /** For when a stream ends, since the bridge then hands its deliveries out again. */
  dropWaiting(): void {
    for (const job of this.#waiting.values()) job.drop();
    this.#waiting.clear();
  }

  /** Resolves when the jobs that are running now have ended. */
  async finished(): Promise<void> {
    await Promise.all(this.#running.values());
  }

  #startWaiting(): void {
    for (const [key, job] of this.#waiting) {
      if (this.#running.size === this.#limit) return;
      if (this.#running.has(key)) continue;
      this.#waiting.delete(key);
      const ended = job.run().finally(() => {
        this.#running.delete(key);
        this.#startWaiting();
      });
      this.#running.set(key, ended);
    }
  }
}
