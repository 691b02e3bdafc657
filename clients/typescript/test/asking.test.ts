// Asking and catching up, against a bridge on loopback that fails halfway on cue.

import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { promisify } from "node:util";
import {
  create,
  type DescMessage,
  type DescMethod,
  fromBinary,
  type MessageInitShape,
  toBinary,
  toJson,
} from "@bufbuild/protobuf";
import {
  type sendUnaryData,
  Server,
  ServerCredentials,
  type ServerUnaryCall,
  type ServerWritableStream,
  status,
  type UntypedHandleCall,
} from "@grpc/grpc-js";
import {
  Client,
  EventService,
  type ListEntitiesRequest,
  ListEntitiesRequestSchema,
  type SubscribeRequest,
} from "waffo-bridge-client";

const RESTARTING = { code: status.UNAVAILABLE, details: "restarting" };

async function faltering(t: TestContext) {
  const server = new Server();
  const serve = ({ name, input, output, methodKind }: DescMethod, handler: UntypedHandleCall) =>
    server.register(
      `/${EventService.typeName}/${name}`,
      handler,
      (response: MessageInitShape<DescMessage>) => Buffer.from(toBinary(output, create(output, response))),
      (bytes) => fromBinary(input, bytes),
      methodKind === "unary" ? "unary" : "serverStream",
    );
  serve(EventService.method.subscribe, (call: ServerWritableStream<SubscribeRequest, object>) => {
    const history = call.request.includeHistory;
    if (call.request.start?.at.value === "1")
      call.write({ events: [{ id: "b", history }], cursor: "2" }, () => call.end());
    else call.write({ events: [{ id: "a", history }], cursor: "1" }, () => call.emit("error", RESTARTING));
  });
  const lists: unknown[] = [];
  serve(
    EventService.method.listEntities,
    ({ request }: ServerUnaryCall<ListEntitiesRequest, object>, answer: sendUnaryData<object>) => {
      lists.push(toJson(ListEntitiesRequestSchema, request));
      if (request.pageToken === "third") answer(RESTARTING);
      else if (request.pageToken === "second")
        answer(null, { entities: [{ id: "a" }], nextPageToken: "third" });
      else answer(null, { nextPageToken: "second" });
    },
  );
  const stop = new AbortController();
  serve(EventService.method.getEntity, () => stop.abort());

  const port = await promisify(server.bindAsync.bind(server))(
    "127.0.0.1:0",
    ServerCredentials.createInsecure(),
  );
  t.after(() => server.forceShutdown());
  return { client: new Client({ address: `127.0.0.1:${port}`, onRetry: () => undefined }), lists, stop };
}

void test("catchUp resumes a stream that breaks halfway", async (t) => {
  const { client } = await faltering(t);
  const ids: string[] = [];
  assert.equal(await client.catchUp({ start: "earliest" }, ({ id }) => ids.push(id)), "2");
  assert.deepEqual(ids, ["a", "b"]);
});

void test("every subscription says whether to include history", async (t) => {
  const { client } = await faltering(t);
  for (const includeHistory of [undefined, true]) {
    const asked: boolean[] = [];
    await client.catchUp({ start: "earliest", includeHistory }, ({ history }) => asked.push(history));
    assert.deepEqual(asked, [includeHistory ?? false, includeHistory ?? false]);
  }
});

void test("an aborted catchUp has not caught up", async (t) => {
  const { client, stop } = await faltering(t);
  const reading = client.catchUp({ start: "earliest", signal: stop.signal }, () => stop.abort());
  await assert.rejects(reading, { name: "AbortError" });
});

void test("an aborted wait is not an absent entity", async (t) => {
  const { client, stop } = await faltering(t);
  const waiting = client.get({ kind: "payment", id: "A1", waitMs: 600_000, signal: stop.signal });
  await assert.rejects(waiting, { name: "AbortError" });
});

void test("a list is lazy, keeps its filters and reports a lost page", async (t) => {
  const { client, lists } = await faltering(t);
  const plain = {
    accounts: ["live"],
    id: "order",
    userId: "user",
    open: true,
    conflict: true,
    unpaid: true,
    pageSize: 7,
  };
  const [dueBefore, since, until] = ["2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z"];
  const listing = await client.list({
    ...plain,
    dueBefore: new Date(dueBefore),
    since: new Date(since),
    until: new Date(until),
  });
  assert.equal(lists.length, 1);

  const ids: string[] = [];
  await assert.rejects(
    async () => {
      for await (const { id } of listing) ids.push(id);
    },
    { code: "UNAVAILABLE" },
  );
  assert.deepEqual(ids, ["a"]);
  const sent = { ...plain, dueBefore, since, until };
  assert.deepEqual(lists, [sent, { ...sent, pageToken: "second" }, { ...sent, pageToken: "third" }]);
});
