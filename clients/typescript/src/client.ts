// The entry point for every call to a bridge.

import {
  create,
  type DescMessage,
  type DescMethodUnary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { consume, type ConsumeOptions, type Handler } from "./consume.js";
import { type ClientOptions, Endpoint } from "./endpoint.js";
import { BridgeError } from "./errors.js";
import type { Event } from "./gen/waffo/bridge/v1/event_pb.js";
import { LONGEST_TIMER_MS, upTo } from "./limits.js";
import { subscribe, type SubscribeOptions } from "./subscribe.js";
import { route } from "./wire.js";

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
   * Yields events in log order, with no gaps, reconnecting as needed. To carry on in a later run, save
   * each event's `cursor` once it is handled, and start after it.
   *
   * @throws {BridgeError} when no retry can help.
   */
  subscribe(options: SubscribeOptions): AsyncGenerator<Event, void> {
    return subscribe(this.#endpoint, options);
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
    const bytes = toBinary<Input>(method.input, create<Input>(method.input, request));
    const deadline = Date.now() + upTo(LONGEST_TIMER_MS, "timeoutMs", timeoutMs);
    const channel = this.#endpoint.open();
    return new Promise<MessageShape<Output>>((resolve, reject) => {
      channel.makeUnaryRequest(
        ...route<Output>(method),
        bytes,
        this.#endpoint.metadata(),
        { deadline },
        (error, response) => {
          if (error) reject(new BridgeError(error));
          else resolve(response!);
        },
      );
    }).finally(() => channel.close());
  }
}
