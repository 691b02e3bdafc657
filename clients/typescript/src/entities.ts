// Asking what is true now.

import { create } from "@bufbuild/protobuf";
import { durationFromMs, type Timestamp, timestampFromDate } from "@bufbuild/protobuf/wkt";
import type { Endpoint } from "./endpoint.js";
import { BridgeError } from "./errors.js";
import type { Entity } from "./gen/waffo/bridge/v1/entity_pb.js";
import { EventService, ListEntitiesRequestSchema } from "./gen/waffo/bridge/v1/event_service_pb.js";
import { Reconnector } from "./reconnect.js";
import { unary } from "./unary.js";

/** The bridge's limit on the wait of one call. */
const LONGEST_TURN_MS = 600_000;

/** Names one entity. */
export interface GetOptions {
  /** May be left out only where the bridge has one account. */
  account?: string | undefined;
  /** Such as `"payment"`. */
  kind: string;
  /** Waffo's id, or your request id. */
  id: string;
  /** How long to wait for the entity to exist and not be open. */
  waitMs?: number | undefined;
  /** Has the call throw the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** Keeps the entities that pass every filter that is set. */
export interface ListOptions {
  /** May be left out only where the bridge has one account. */
  accounts?: string[] | undefined;
  /** Such as `"payment"`. */
  kinds?: string[] | undefined;
  /** Such as `"PAY_SUCCESS"`. */
  statuses?: string[] | undefined;
  /** Those whose events have or name this id. */
  id?: string | undefined;
  /** Those of one of your users. It takes the scope `user-id` or `personal`. */
  userId?: string | undefined;
  /** Only those that are open. */
  open?: boolean | undefined;
  /** Only those in conflict. */
  conflict?: boolean | undefined;
  /** Only those with unpaid periods. */
  unpaid?: boolean | undefined;
  /** Only those with a `dueTime` before this. */
  dueBefore?: Date | undefined;
  /** Only those whose `lastReceiveTime` is at or after this. */
  since?: Date | undefined;
  /** Only those whose `lastReceiveTime` is before this. */
  until?: Date | undefined;
  /** The most to fetch at once, up to 1,000. The default is 50. */
  pageSize?: number | undefined;
  /** Has the fetch of any page throw the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** Entities, newest first. Each page is fetched when it is needed. */
export interface Listing extends AsyncIterable<Entity> {
  /** Subscribe after it, to hear of every change that the list lacks. */
  readonly cursor: string;
  /** How many damaged events the bridge passed over. Unless it is 0, entities may be missing. */
  readonly passedOverEvents: bigint;
}

export async function get(endpoint: Endpoint, options: GetOptions): Promise<Entity | undefined> {
  const { account = "", kind, id, waitMs = 0, signal = new AbortController().signal } = options;
  if (typeof waitMs !== "number" || !(waitMs >= 0)) throw new RangeError("waitMs must be zero or more");
  const end = performance.now() + waitMs;
  const timeLeft = (): number => Math.max(Math.ceil(end - performance.now()), 0);
  let reconnector = new Reconnector(endpoint);
  for (;;) {
    // A waiting call has no heartbeats, so only waiting in turns shows up a dead connection.
    const leftMs = timeLeft();
    const turnMs = Math.min(leftMs, endpoint.heartbeatTimeoutMs, LONGEST_TURN_MS);
    const request = { account, kind, id, wait: durationFromMs(turnMs) };
    const timeoutMs = turnMs + endpoint.heartbeatTimeoutMs;
    try {
      const entity = await unary(endpoint, EventService.method.getEntity, request, timeoutMs, signal).then(
        (response) => response.entity,
        unlessNotFound,
      );
      if (turnMs === leftMs || entity?.open === false) return entity;
      reconnector = new Reconnector(endpoint);
    } catch (error) {
      if (leftMs === 0) throw error;
      await reconnector.backOff(error, signal, timeLeft());
    }
  }
}

export async function list(endpoint: Endpoint, options: ListOptions): Promise<Listing> {
  const { accounts = [], kinds = [], statuses = [], id = "", userId = "" } = options;
  const { open = false, conflict = false, unpaid = false, pageSize = 0, signal } = options;
  const request = create(ListEntitiesRequestSchema, {
    accounts,
    kinds,
    statuses,
    id,
    userId,
    open,
    conflict,
    unpaid,
    pageSize,
  });
  for (const name of ["dueBefore", "since", "until"] as const) {
    if (options[name] !== undefined) request[name] = toTimestamp(name, options[name]);
  }
  const fetchPage = (pageToken: string) =>
    unary(
      endpoint,
      EventService.method.listEntities,
      { ...request, pageToken },
      endpoint.heartbeatTimeoutMs,
      signal,
    );

  const first = await fetchPage("");
  return {
    cursor: first.cursor,
    passedOverEvents: first.passedOverEvents,
    async *[Symbol.asyncIterator]() {
      for (let page = first; ; page = await fetchPage(page.nextPageToken)) {
        yield* page.entities;
        if (!page.nextPageToken) return;
      }
    },
  };
}

function unlessNotFound(error: unknown): undefined {
  if (error instanceof BridgeError && error.reason === "NOT_FOUND") return undefined;
  throw error;
}

function toTimestamp(name: string, time: unknown): Timestamp {
  if (time instanceof Date && !Number.isNaN(time.getTime())) return timestampFromDate(time);
  throw new TypeError(`${name} must be a valid Date`);
}
