// One question and its answer, on a connection of its own.

import {
  create,
  type DescMessage,
  type DescMethodUnary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import type { Endpoint } from "./endpoint.js";
import { BridgeError } from "./errors.js";
import { route } from "./wire.js";

export async function unary<Input extends DescMessage, Output extends DescMessage>(
  endpoint: Endpoint,
  method: DescMethodUnary<Input, Output>,
  request: MessageInitShape<Input>,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<MessageShape<Output>> {
  signal?.throwIfAborted();
  const bytes = toBinary<Input>(method.input, create<Input>(method.input, request));
  const channel = endpoint.open();
  let cancel = (): void => undefined;
  try {
    return await new Promise<MessageShape<Output>>((resolve, reject) => {
      const call = channel.makeUnaryRequest(
        ...route<Output>(method),
        bytes,
        endpoint.metadata(),
        { deadline: Date.now() + timeoutMs },
        (error, response) => {
          if (error) reject(new BridgeError(error));
          else resolve(response!);
        },
      );
      cancel = () => call.cancel();
      signal?.addEventListener("abort", cancel);
    });
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  } finally {
    signal?.removeEventListener("abort", cancel);
    channel.close();
  }
}
