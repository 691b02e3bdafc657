// One Consume stream, from Join to its end.

import { inspect } from "node:util";
import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { durationFromMs, durationMs } from "@bufbuild/protobuf/wkt";
import type { ClientDuplexStream } from "@grpc/grpc-js";
import { RetryError } from "./errors.js";
import {
  ConsumeRequestSchema,
  type ConsumeResponse,
  type Delivery,
  type Join,
  type Nack,
  NackSchema,
} from "./gen/waffo/bridge/v1/event_service_pb.js";
import { Lease } from "./lease.js";
import { LONGEST_TIMER_MS } from "./limits.js";
import type { Pool } from "./pool.js";

// The bridge's limits on a Nack.
const LONGEST_REASON = 4096;
const LONGEST_RETRY_MS = 30 * 24 * 60 * 60 * 1000;

type Action = NonNullable<MessageInitShape<typeof ConsumeRequestSchema>["action"]>;
type Stream = ClientDuplexStream<Uint8Array, ConsumeResponse>;

/** What stays the same from one stream to the next. */
export interface Member {
  join: Join;
  joinedAtLatest: boolean;
  pool: Pool;
  maxExtensionMs: number;
  handle(delivery: Delivery): unknown;
}

/** Settles deliveries on the stream that brought them, so an id never reaches another. */
export class Membership {
  readonly #member: Member;
  readonly #stream: Stream;
  /** The unsettled deliveries, by id. */
  readonly #held = new Map<string, Lease>();
  #state: "joining" | "joined" | "drained" | "closed" = "joining";
  #ackDeadlineMs = Infinity;
  #extender: NodeJS.Timeout | undefined;

  constructor(member: Member, stream: Stream) {
    this.#member = member;
    this.#stream = stream;
  }

  /** Joins, and works until the responses end. */
  async run(responses: AsyncIterable<ConsumeResponse>): Promise<void> {
    this.#send({ case: "join", value: this.#member.join });
    try {
      for await (const { ackDeadline, deliveries, drained, groupStart } of responses) {
        if (this.#state === "closed") continue;
        if (this.#state === "joining") this.#state = "joined";
        // If a restore loses the group, "latest" would make it anew at the end of the log, and skip events.
        if (this.#member.joinedAtLatest && groupStart) this.#member.join.start = groupStart;
        if (ackDeadline) this.#extendWithin(durationMs(ackDeadline));
        // The time is taken once, since a handler may block before the next delivery is accepted.
        const arrivedAt = performance.now();
        for (const delivery of deliveries) this.#accept(delivery, arrivedAt);
        if (drained) this.#state = "drained";
        this.#closeIfSettled();
      }
    } finally {
      this.#state = "closed";
      clearInterval(this.#extender);
      this.#member.pool.dropWaiting();
    }
  }

  /** Asks to leave, which leads to the end of the responses. */
  drain(): void {
    // Until the bridge answers there is nothing to drain, and maybe nobody to ask.
    if (this.#state === "joining") this.#stream.cancel();
    else this.#send({ case: "drain", value: {} });
  }

  #accept(delivery: Delivery, arrivedAt: number): void {
    const { id, event } = delivery;
    const lease = new Lease(arrivedAt, this.#ackDeadlineMs, this.#member.maxExtensionMs);
    this.#held.set(id, lease);
    this.#member.pool.submit(event?.orderingKey ?? "", {
      drop: () => this.#held.delete(id),
      run: async () => {
        if (!lease.lapsed()) this.#send(await this.#handle(delivery));
        this.#held.delete(id);
        this.#closeIfSettled();
      },
    });
  }

  async #handle(delivery: Delivery): Promise<Action> {
    try {
      await this.#member.handle(delivery);
      return { case: "ack", value: { deliveryIds: [delivery.id] } };
    } catch (error) {
      return { case: "nack", value: nack(delivery.id, error) };
    }
  }

  /** An operator can change the deadline while the stream is open. */
  #extendWithin(deadlineMs: number): void {
    if (deadlineMs === this.#ackDeadlineMs) return;
    this.#ackDeadlineMs = deadlineMs;
    clearInterval(this.#extender);
    this.#extend();
    this.#extender = setInterval(() => this.#extend(), Math.min(deadlineMs / 3, LONGEST_TIMER_MS));
  }

  #extend(): void {
    const deliveryIds: string[] = [];
    for (const [id, lease] of this.#held) if (lease.extend(this.#ackDeadlineMs)) deliveryIds.push(id);
    if (deliveryIds.length > 0) this.#send({ case: "extend", value: { deliveryIds } });
  }

  /** Tells the bridge that nothing follows. It ends the stream when the acks are stored. */
  #closeIfSettled(): void {
    if (this.#state !== "drained" || this.#held.size > 0) return;
    this.#state = "closed";
    this.#stream.end();
  }

  #send(action: Action): void {
    if (this.#state === "closed") return;
    this.#stream.write(toBinary(ConsumeRequestSchema, create(ConsumeRequestSchema, { action })));
  }
}

function nack(deliveryId: string, error: unknown): Nack {
  const text: unknown = error instanceof Error ? error.message || error.name : error;
  const reason = (typeof text === "string" ? text : inspect(text)).slice(0, LONGEST_REASON);
  const message = create(NackSchema, { deliveryId, reason });
  if (error instanceof RetryError && !Number.isNaN(Number(error.afterMs))) {
    message.retryAfter = durationFromMs(Math.round(Math.min(Math.max(error.afterMs, 0), LONGEST_RETRY_MS)));
  }
  return message;
}
