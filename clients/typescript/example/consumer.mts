// Prints each payment until it is interrupted.
import { Client } from "waffo-bridge-client";

const stop = new AbortController();
process.once("SIGINT", () => stop.abort());
process.once("SIGTERM", () => stop.abort());

const client = new Client({
  address: process.env.WAFFO_BRIDGE_GRPC_ADDR,
  token: process.env.WAFFO_BRIDGE_TOKEN,
});

await client.consume(
  { group: "example", start: "earliest", kinds: ["payment"], signal: stop.signal },
  // Returning acks. Throwing has the event delivered again. The handler may be async.
  ({ event: { entityKey, currentStatus, payload } }) => {
    if (payload.case === "payment") console.log(entityKey, currentStatus, payload.value.orderAmount);
  },
);
