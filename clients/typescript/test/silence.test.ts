// A peer that accepts connections and never speaks.

import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { test } from "node:test";
import { Client } from "waffo-bridge-client";

for (const tls of [false, true]) {
  test(`a silent connection is closed and replaced, with tls ${tls}`, async (t) => {
    const [server, stop] = [createServer().listen(0, "127.0.0.1"), new AbortController()];
    t.after(() => {
      stop.abort();
      server.close();
    });
    await once(server, "listening");
    const address = `localhost:${(server.address() as AddressInfo).port}`;
    const client = new Client({ address, tls, heartbeatTimeoutMs: 200, onRetry: () => undefined });
    const reading = client.subscribe({ start: "earliest", signal: stop.signal }).next();

    for (let connections = 0; connections < 2; connections++) {
      const [socket] = (await once(server, "connection")) as [Socket];
      await new Promise((closed) => socket.on("error", closed).on("close", closed).resume());
    }
    stop.abort();
    assert.deepEqual(await reading, { done: true, value: undefined });
  });
}
