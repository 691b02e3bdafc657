// Handling events as a member of a group.

import { once, setMaxListeners } from "node:events";
import { create } from "@bufbuild/protobuf";
import type { Endpoint } from "./endpoint.js";
import { DrainTimeoutError } from "./errors.js";
import { type Event, EventSchema } from "./gen/waffo/bridge/v1/event_pb.js";
import { EventService, JoinSchema } from "./gen/waffo/bridge/v1/event_service_pb.js";
import { LONGEST_TIMER_MS, upTo } from "./limits.js";
import { type Member, Membership } from "./membership.js";
import { Pool } from "./pool.js";
import { Reconnector } from "./reconnect.js";
import { type StartAt, toStart } from "./start.js";
import { route } from "./wire.js";

/** Which group to join, and how to work. */
export interface ConsumeOptions {
  /** Up to 64 letters, digits, dots, hyphens and underscores. */
  group: string;
  /** Where a new group begins. Without it the group must exist. */
  start?: StartAt | undefined;
  /** May be left out only where the bridge has one account. Must match an existing group's. */
  accounts?: string[] | undefined;
  /** Such as `"payment"`. The default is all. Must match an existing group's. */
  kinds?: string[] | undefined;
  /** Such as `"PAY_SUCCESS"`. The default is all. Must match an existing group's. */
  statuses?: string[] | undefined;
  /** Asks for all history: what the system before the bridge booked. Must match an existing group's. */
  includeHistory?: boolean | undefined;
  /** Names this process in the delivery log. The default is its network address. */
  member?: string | undefined;
  /** The most handlers that run at once, up to 10,000. The default is 16. */
  concurrency?: number | undefined;
  /** How long a delivery's deadline keeps being extended. The default is 10 minutes. */
  maxExtensionMs?: number | undefined;
  /** How long a shutdown may take. The default is 30 seconds. */
  drainTimeoutMs?: number | undefined;
  /** Starts the shutdown. */
  signal?: AbortSignal | undefined;
}

/** Acks by returning, or by resolving. Throwing or rejecting nacks, and the event comes again. */
export type Handler = (delivery: {
  event: Event;
  /** Counts from 1. */
  attempt: number;
  /** An operator asked for this event again, by a resend or a rewind. */
  replayed: boolean;
  /** Aborts when the drain times out. */
  signal: AbortSignal;
}) => unknown;

export async function consume(endpoint: Endpoint, options: ConsumeOptions, handler: Handler): Promise<void> {
  if (!options.group || typeof handler !== "function")
    throw new TypeError("consume needs a group and a handler");
  const { group, start, accounts = [], kinds = [], statuses = [], includeHistory = false } = options;
  const { signal = new AbortController().signal } = options;
  const maxInFlight = upTo(10_000, "concurrency", options.concurrency ?? 16);
  const drainTimeoutMs = upTo(LONGEST_TIMER_MS, "drainTimeoutMs", options.drainTimeoutMs ?? 30_000);
  const join = create(JoinSchema, {
    group,
    accounts,
    kinds,
    statuses,
    includeHistory,
    maxInFlight,
    member: options.member ?? "",
  });
  if (start !== undefined) join.start = toStart(start);

  // Shutdown has two stages: `signal` starts the drain, then `abandon` gives up on it.
  const abandon = new AbortController();
  setMaxListeners(0, abandon.signal);
  const abandoned = once(abandon.signal, "abort");
  const member: Member = {
    join,
    joinedAtLatest: start === "latest",
    pool: new Pool(maxInFlight),
    maxExtensionMs: upTo(LONGEST_TIMER_MS, "maxExtensionMs", options.maxExtensionMs ?? 600_000),
    handle: ({ event = create(EventSchema), attempt, replayed }) =>
      handler({ event, attempt, replayed, signal: abandon.signal }),
  };
  let countdown: NodeJS.Timeout | undefined;
  const startCountdown = (): void => {
    countdown ??= setTimeout(() => abandon.abort(new DrainTimeoutError()), drainTimeoutMs);
  };

  signal.addEventListener("abort", startCountdown);
  try {
    await stayJoined(endpoint, member, signal, abandon.signal);
  } finally {
    signal.removeEventListener("abort", startCountdown);
    startCountdown();
    await Promise.race([member.pool.finished(), abandoned]);
    clearTimeout(countdown);
  }
  abandon.signal.throwIfAborted();
}

async function stayJoined(
  endpoint: Endpoint,
  member: Member,
  stop: AbortSignal,
  abandon: AbortSignal,
): Promise<void> {
  const reconnector = new Reconnector(endpoint);

  async function joinOnce(): Promise<void> {
    const channel = endpoint.open();
    const stream = channel.makeBidiStreamRequest(...route(EventService.method.consume), endpoint.metadata());
    const membership = new Membership(member, stream);
    const drain = (): void => membership.drain();
    const cancel = (): void => stream.cancel();
    stop.addEventListener("abort", drain);
    abandon.addEventListener("abort", cancel);
    try {
      await membership.run(reconnector.read(stream));
    } finally {
      stop.removeEventListener("abort", drain);
      abandon.removeEventListener("abort", cancel);
      channel.close();
    }
  }

  while (!stop.aborted) {
    await joinOnce().catch((error: unknown) => reconnector.backOff(error, stop));
  }
}
