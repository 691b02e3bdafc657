// The entry point for every call to a bridge.

import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { consume, type ConsumeOptions, type Handler } from "./consume.js";
import { type ClientOptions, Endpoint } from "./endpoint.js";
import { get, type GetOptions, list, type Listing, type ListOptions } from "./entities.js";
import type { Entity } from "./gen/waffo/bridge/v1/entity_pb.js";
import type { Event } from "./gen/waffo/bridge/v1/event_pb.js";
import { LONGEST_TIMER_MS, upTo } from "./limits.js";
import { catchUp, subscribe, type SubscribeOptions } from "./subscribe.js";
import { unary } from "./unary.js";

/**
 * Reads Waffo's events from one bridge. Delivery is at least once: deduplicate on the event's id.
 * It needs no closing, since each call owns its connection.
 */
export class Client {
  readonly #endpoint: Endpoint;

  /** Checks the options. It does not connect. */
  constructor(options: ClientOptions = {}) {
    this.#endpoint = new Endpoint(options);
  }

  /**
   * Gives one entity, or `undefined` if the bridge knows of none. When a wait runs out it gives what is
   * there, so check `open`. It reconnects for as long as the wait lasts.
   *
   * @throws {BridgeError} when the bridge refuses, or cannot be reached by then.
   */
  get(options: GetOptions): Promise<Entity | undefined> {
    return get(this.#endpoint, options);
  }

  /**
   * Fetches the first page of a list, and the rest as you iterate.
   *
   * @throws {BridgeError} when a page fails. None is retried.
   */
  list(options: ListOptions = {}): Promise<Listing> {
    return list(this.#endpoint, options);
  }

  /**
   * Yields events in log order, with no gaps, reconnecting as needed. To carry on in a later run, save
   * each event's `cursor` once it is handled, and start after it.
   *
   * @throws {BridgeError} when no retry can help.
   */
  subscribe(options: SubscribeOptions): AsyncGenerator<Event, void> {
    return subscribe(this.#endpoint, options);
  }

  /**
   * Awaits the handler for each event up to the present end of the log, in order, and gives the cursor that
   * the next run starts after. It resumes a broken connection, and throws whatever the handler throws.
   *
   * @throws {BridgeError} when no retry can help.
   */
  catchUp(options: SubscribeOptions, handler: (event: Event) => unknown): Promise<string> {
    return catchUp(this.#endpoint, options, handler);
  }

  /**
   * Calls the handler for each of the group's events, concurrently but never twice at once for one
   * ordering key. When the signal aborts, it finishes the deliveries that it holds and resolves.
   *
   * @throws {BridgeError} when no retry can help.
   * @throws {DrainTimeoutError} when the shutdown takes too long.
   */
  consume(options: ConsumeOptions, handler: Handler): Promise<void> {
    return consume(this.#endpoint, options, handler);
  }

  /** Makes one unary call, with no retry: `client.call(EventService.method.getTimeline, { id })`. */
  async call<Input extends DescMessage, Output extends DescMessage>(
    method: DescMethodUnary<Input, Output>,
    request: MessageInitShape<Input>,
    { timeoutMs = 30_000 }: { timeoutMs?: number } = {},
  ): Promise<MessageShape<Output>> {
    return await unary(this.#endpoint, method, request, upTo(LONGEST_TIMER_MS, "timeoutMs", timeoutMs));
  }
}
