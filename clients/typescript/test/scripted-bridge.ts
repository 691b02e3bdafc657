// A bridge on a loopback socket that says what a test tells it to.

import assert from "node:assert/strict";
import { EventEmitter, on } from "node:events";
import type { TestContext } from "node:test";
import { promisify } from "node:util";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { Server, ServerCredentials, type ServerDuplexStream } from "@grpc/grpc-js";
import {
  Client,
  type ConsumeOptions,
  type ConsumeRequest,
  ConsumeRequestSchema,
  type ConsumeResponse,
  ConsumeResponseSchema,
  type Handler,
} from "waffo-bridge-client";

type Call = ServerDuplexStream<ConsumeRequest, ConsumeResponse>;

export async function consumeScripted(
  t: TestContext,
  handler: Handler,
  options: Partial<ConsumeOptions> = {},
) {
  const arrivals = new EventEmitter();
  const calls = on(arrivals, "call");
  const server = new Server();
  server.register(
    "/waffo.bridge.v1.EventService/Consume",
    (call: Call) => void arrivals.emit("call", call),
    (response: ConsumeResponse) => Buffer.from(toBinary(ConsumeResponseSchema, response)),
    (bytes) => fromBinary(ConsumeRequestSchema, bytes),
    "bidi",
  );
  const port = await promisify(server.bindAsync.bind(server))(
    "127.0.0.1:0",
    ServerCredentials.createInsecure(),
  );
  const stop = new AbortController();
  t.after(() => {
    stop.abort();
    server.forceShutdown();
  });
  const client = new Client({ address: `127.0.0.1:${port}`, token: "secret", onRetry: () => undefined });
  return {
    client,
    stop: () => stop.abort(),
    result: client.consume({ group: "test", signal: stop.signal, ...options }, handler),
    async joined() {
      const [call] = (await calls.next()).value as [Call];
      const stream = script(call);
      const first = await stream.next();
      assert.ok(first?.case === "join");
      return { ...stream, join: first.value };
    },
  };
}

function script(call: Call) {
  const requests = call.iterator({ destroyOnReturn: false }) as AsyncIterator<ConsumeRequest, undefined>;
  const next = async () => (await requests.next()).value?.action;
  return {
    call,
    next,
    /** The first letter of each id is the ordering key. */
    deliver(ids: string[], { drained = false, ackDeadlineMs = 3_600_000 } = {}) {
      const deliveries = ids.map((id) => ({ id, event: { id, orderingKey: id.charAt(0) } }));
      const ackDeadline = durationFromMs(ackDeadlineMs);
      call.write(create(ConsumeResponseSchema, { deliveries, drained, ackDeadline }));
    },
    async expectAck(id: string) {
      const action = await next();
      assert.deepEqual(action?.case === "ack" && action.value.deliveryIds, [id]);
    },
  };
}
