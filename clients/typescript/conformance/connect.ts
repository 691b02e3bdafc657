// Calls a bridge with Connect's own client, and none of ours: connect.js URL TOKEN ROOTS_FILE
// The bridge is that of tests/tests/it/connect/real_clients.rs. Each transport that passes prints a line.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Code, ConnectError, createClient, type Transport } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { EventService } from "waffo-bridge-client";
import { AdminService } from "waffo-bridge-client/admin";

const [baseUrl = "", token = "", rootsFile = ""] = process.argv.slice(2);
const call = { headers: { authorization: `Bearer ${token}` }, timeoutMs: 30_000 };

function refusal(code: Code, words: RegExp, reason: string) {
  return (thrown: unknown) => {
    const error = ConnectError.from(thrown);
    assert.equal(error.code, code, error.message);
    assert.match(error.rawMessage, words);
    const [detail] = error.details;
    assert.ok(detail && "type" in detail);
    assert.equal(detail.type, "google.rpc.ErrorInfo");
    assert.ok(Buffer.from(detail.value).includes(reason));
    return true;
  };
}

async function check(transport: Transport) {
  const [events, admin] = [createClient(EventService, transport), createClient(AdminService, transport)];

  const [event] = (await events.getTimeline({ id: "A1" }, call)).events;
  assert.equal(event?.payload.case, "payment");
  assert.equal(event.payload.value.orderAmount, "49.90");
  assert.deepEqual((await admin.listEvents({ kinds: ["payment"] }, call)).events, [event]);
  assert.equal((await events.getEntity({ kind: "payment", id: "A1" }, call)).entity?.status, "PAY_SUCCESS");
  assert.deepEqual((await admin.listGroups({}, call)).groups, []);

  await assert.rejects(
    events.getEntity({ kind: "payment", id: "A9", wait: { nanos: 1_000_000 } }, call),
    refusal(Code.NotFound, /no entity/, "NOT_FOUND"),
  );
  await assert.rejects(
    admin.listEvents({ kinds: ["paymnet"] }, call),
    refusal(Code.InvalidArgument, /paymnet/, "INVALID_REQUEST"),
  );
  await assert.rejects(
    admin.listTokens({}, call),
    refusal(Code.PermissionDenied, /admin/, "PERMISSION_DENIED"),
  );
  await assert.rejects(admin.listEvents({}), refusal(Code.Unauthenticated, /token/, "UNAUTHENTICATED"));
  await assert.rejects(
    events.subscribe({}, call)[Symbol.asyncIterator]().next(),
    refusal(Code.Unimplemented, /Subscribe is a stream/, "UNSUPPORTED"),
  );
}

for (const httpVersion of ["1.1", "2"] as const) {
  for (const useBinaryFormat of [false, true]) {
    const nodeOptions = { ca: readFileSync(rootsFile) };
    await check(createConnectTransport({ baseUrl, httpVersion, useBinaryFormat, nodeOptions }));
    console.log(httpVersion, useBinaryFormat ? "binary" : "JSON");
  }
}
