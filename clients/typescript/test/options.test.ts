// Unsafe or malformed options are refused before anything connects.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, type StartAt } from "waffo-bridge-client";

test("a token goes in clear text only to loopback, or by choice", () => {
  for (const address of ["", "localhost:1", "127.0.0.2:1", "[::1]:1"]) {
    assert.doesNotThrow(() => new Client({ address, token: "\ufeffsecret\r\n" }));
  }
  for (const address of ["bridge.invalid:1", "127.0.0.1.invalid:1"]) {
    assert.throws(() => new Client({ address, token: "secret" }), /clear text/);
    assert.doesNotThrow(() => new Client({ address, token: "secret", tls: true }));
    assert.doesNotThrow(() => new Client({ address, token: "secret", allowCleartextToken: true }));
  }
});

test("a malformed option is named", async () => {
  assert.throws(() => new Client({ address: "http://localhost:1" }), /host:port/);
  assert.throws(() => new Client({ token: "secret\nmore" }), /printable/);
  assert.throws(() => new Client({ tls: { roots: "roots.pem" } }), /tls.roots/);
  assert.throws(() => new Client({ heartbeatTimeoutMs: Infinity }), /heartbeatTimeoutMs/);

  const [client, signal] = [new Client(), AbortSignal.abort()];
  await assert.rejects(client.subscribe({ start: "first" as StartAt, signal }).next(), /start must be/);
  await assert.rejects(
    client.consume({ group: "g", concurrency: 0, signal }, () => undefined),
    /concurrency/,
  );
});
