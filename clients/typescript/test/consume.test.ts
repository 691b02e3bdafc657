// What the real bridge cannot be made to show on cue.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { test } from "node:test";
import { durationMs } from "@bufbuild/protobuf/wkt";
import { DrainTimeoutError, EventService, RetryError } from "waffo-bridge-client";
import { consumeScripted } from "./scripted-bridge.js";

test("the token is sent, and a failed call names its status", async (t) => {
  const bridge = await consumeScripted(t, () => undefined);
  assert.deepEqual((await bridge.joined()).call.metadata.get("authorization"), ["Bearer secret"]);
  await assert.rejects(bridge.client.call(EventService.method.getTimeline, {}), { code: "UNIMPLEMENTED" });
});

test("every join says whether to include history", async (t) => {
  for (const includeHistory of [undefined, true]) {
    const bridge = await consumeScripted(t, () => undefined, { includeHistory });
    const old = await bridge.joined();
    assert.equal(old.join.includeHistory, includeHistory ?? false);
    old.call.end();
    assert.equal((await bridge.joined()).join.includeHistory, includeHistory ?? false);
  }
});

test("every failure is a nack that the bridge accepts", async (t) => {
  const cases: [thrown: unknown, reason: string, afterMs?: number][] = [
    ["text", "text"],
    [undefined, "undefined"],
    [Object.create(null), "[Object: null prototype] {}"],
    [new Error("a\ud800"), "a\ufffd"],
    [new Error("x".repeat(5 << 20)), "x".repeat(4096)],
    [new RetryError("busy", { afterMs: 1500.2 }), "busy", 1500],
    [new RetryError("busy", { afterMs: -1 }), "busy", 0],
    [new RetryError("busy", { afterMs: Infinity }), "busy", 30 * 86_400_000],
    [new RetryError("busy", { afterMs: NaN }), "busy"],
  ];
  const bridge = await consumeScripted(t, ({ event }) => {
    throw cases[Number(event.id)]?.[0];
  });
  const stream = await bridge.joined();
  for (const [index, [, reason, afterMs]] of cases.entries()) {
    stream.deliver([String(index)]);
    const action = await stream.next();
    assert(action?.case === "nack");
    assert.equal(action.value.reason, reason);
    assert.equal(action.value.retryAfter && durationMs(action.value.retryAfter), afterMs);
  }
});

test("a redelivery waits for the old stream's handler", async (t) => {
  const [cues, started] = [new EventEmitter(), [] as string[]];
  const bridge = await consumeScripted(t, async ({ event }) => {
    started.push(event.id);
    if (event.id === "a1") await once(cues, "finish");
  });
  const old = await bridge.joined();
  old.deliver(["a1"]);
  old.call.end();

  const stream = await bridge.joined();
  stream.deliver(["a2"]);
  stream.deliver(["a3", "b1"]);
  await stream.expectAck("b1");
  cues.emit("finish");
  await stream.expectAck("a3");
  assert.deepEqual(started, ["a1", "b1", "a3"]);
});

test("a delivery that lapses behind a blocked event loop is not run", async (t) => {
  const bridge = await consumeScripted(t, ({ event }) => {
    if (event.id === "a1") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
  });
  const stream = await bridge.joined();
  stream.deliver(["a1", "b1"], { ackDeadlineMs: 1000 });
  await stream.expectAck("a1");
  stream.deliver(["c1"], { ackDeadlineMs: 1000 });
  await stream.expectAck("c1");
});

test("a shutdown handles what arrives until drained", async (t) => {
  const bridge = await consumeScripted(t, ({ signal }) => signal.throwIfAborted());
  const stream = await bridge.joined();
  stream.deliver(["a1"]);
  await stream.expectAck("a1");
  bridge.stop();
  assert.equal((await stream.next())?.case, "drain");
  stream.deliver(["b1"], { drained: true });
  await stream.expectAck("b1");
  assert.equal(await stream.next(), undefined);
  stream.call.end();
  await bridge.result;
});

test("a stuck handler times the drain out", async (t) => {
  const cues = new EventEmitter();
  const bridge = await consumeScripted(t, ({ signal }) => new Promise(() => cues.emit("started", signal)), {
    drainTimeoutMs: 1,
  });
  (await bridge.joined()).deliver(["a1"]);
  const [signal] = (await once(cues, "started")) as [AbortSignal];
  bridge.stop();
  await assert.rejects(bridge.result, DrainTimeoutError);
  assert(signal.aborted);
});
