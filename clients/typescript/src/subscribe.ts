// Reading the log in order, from a cursor.

import { create, toBinary } from "@bufbuild/protobuf";
import type { Endpoint } from "./endpoint.js";
import type { Event } from "./gen/waffo/bridge/v1/event_pb.js";
import {
  EventService,
  type SubscribeRequest,
  SubscribeRequestSchema,
} from "./gen/waffo/bridge/v1/event_service_pb.js";
import { Reconnector } from "./reconnect.js";
import { type StartAt, toStart } from "./start.js";
import { route } from "./wire.js";

/** What to read. */
export interface SubscribeOptions {
  /** There is no default. */
  start: StartAt;
  /** May be left out only where the bridge has one account. */
  accounts?: string[] | undefined;
  /** Such as `"payment"`. The default is all. */
  kinds?: string[] | undefined;
  /** Keeps the events whose `currentStatus` is one of these, such as `"PAY_SUCCESS"`. The default is all. */
  statuses?: string[] | undefined;
  /** Asks for all history: what the system before the bridge booked. Mirror it, and do not act on it. */
  includeHistory?: boolean | undefined;
  /** Asks for each event's body and signature as received. */
  includeRaw?: boolean | undefined;
  /** Ends `subscribe` with no error. `catchUp` throws its reason. */
  signal?: AbortSignal | undefined;
}

export async function* subscribe(endpoint: Endpoint, options: SubscribeOptions): AsyncGenerator<Event, void> {
  yield* follow(endpoint, toRequest(options), options.signal);
}

export async function catchUp(
  endpoint: Endpoint,
  options: SubscribeOptions,
  handler: (event: Event) => unknown,
): Promise<string> {
  const request = { ...toRequest(options), untilCaughtUp: true };
  for await (const event of follow(endpoint, request, options.signal)) await handler(event);
  options.signal?.throwIfAborted();
  const at = request.start?.at;
  if (at?.case !== "afterCursor") throw new Error("the bridge ended the stream with no cursor");
  return at.value;
}

function toRequest(options: SubscribeOptions): SubscribeRequest {
  const {
    start,
    accounts = [],
    kinds = [],
    statuses = [],
    includeHistory = false,
    includeRaw = false,
  } = options;
  return create(SubscribeRequestSchema, {
    start: toStart(start),
    accounts,
    kinds,
    statuses,
    includeHistory,
    includeRaw,
  });
}

/** Moves the request's start as it goes, and ends only when it has caught up or the signal aborts. */
async function* follow(
  endpoint: Endpoint,
  request: SubscribeRequest,
  signal = new AbortController().signal,
): AsyncGenerator<Event, void> {
  const reconnector = new Reconnector(endpoint);

  async function* readOneStream(): AsyncGenerator<Event, void> {
    const bytes = toBinary(SubscribeRequestSchema, request);
    const channel = endpoint.open();
    const stream = channel.makeServerStreamRequest(
      ...route(EventService.method.subscribe),
      bytes,
      endpoint.metadata(),
    );
    const cancel = (): void => stream.cancel();
    signal.addEventListener("abort", cancel);
    try {
      for await (const { events, cursor } of reconnector.read(stream, { mayEnd: request.untilCaughtUp })) {
        for (const event of events) {
          if (signal.aborted) return;
          yield event;
        }
        // A heartbeat's cursor counts too, or "latest" would skip what arrives during a reconnect.
        request.start = toStart({ afterCursor: cursor });
      }
    } finally {
      signal.removeEventListener("abort", cancel);
      channel.close();
    }
  }

  while (!signal.aborted) {
    try {
      yield* readOneStream();
      return;
    } catch (error) {
      await reconnector.backOff(error, signal);
    }
  }
}
