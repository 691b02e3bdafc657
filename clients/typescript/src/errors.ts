// The errors that cross the package's boundary.

import { status, type StatusObject } from "@grpc/grpc-js";

/** A call failed with a gRPC status. The cause is the error of `@grpc/grpc-js`, with the trailers. */
export class BridgeError extends Error {
  override readonly name = "BridgeError";
  /** The status's name, such as `"OUT_OF_RANGE"`. */
  readonly code: keyof typeof status;

  constructor(cause: Pick<StatusObject, "code" | "details">) {
    const code = (status[cause.code] ?? "UNKNOWN") as keyof typeof status;
    super(`${code}: ${cause.details}`, { cause });
    this.code = code;
  }
}

/** `consume` gave up waiting for its handlers or for the bridge. What was not acked is delivered again. */
export class DrainTimeoutError extends Error {
  override readonly name = "DrainTimeoutError";

  constructor() {
    super("the drain timed out");
  }
}

/** Thrown by a handler to say when to try again, in place of the group's schedule. */
export class RetryError extends Error {
  override readonly name = "RetryError";
  /** Kept between zero and 30 days when it is sent. */
  readonly afterMs: number;

  constructor(message: string, options: ErrorOptions & { afterMs: number }) {
    super(message, options);
    this.afterMs = options.afterMs;
  }
}
