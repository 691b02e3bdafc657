// Reading the log in order, from a cursor.

import { create, toBinary } from "@bufbuild/protobuf";
import type { Endpoint } from "./endpoint.js";
import type { Event } from "./gen/waffo/bridge/v1/event_pb.js";
import { EventService, SubscribeRequestSchema } from "./gen/waffo/bridge/v1/event_service_pb.js";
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
  /** Asks for each event's body and signature as received. */
  includeRaw?: boolean | undefined;
  /** Ends the iteration, with no error. */
  signal?: AbortSignal | undefined;
}

export async function* subscribe(endpoint: Endpoint, options: SubscribeOptions): AsyncGenerator<Event, void> {
  const { accounts = [], kinds = [], includeRaw = false, signal = new AbortController().signal } = options;
  const request = create(SubscribeRequestSchema, {
    start: toStart(options.start),
    accounts,
    kinds,
    includeRaw,
  });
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
      for await (const { events, cursor } of reconnector.read(stream)) {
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
    } catch (error) {
      await reconnector.backOff(error, signal);
    }
  }
}
