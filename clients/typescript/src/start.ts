// Places in the log to start from.

import { create } from "@bufbuild/protobuf";
import { timestampFromDate } from "@bufbuild/protobuf/wkt";
import { type Start, StartSchema } from "./gen/waffo/bridge/v1/event_service_pb.js";

/** Before the first event, after the last one so far, after an event's cursor, or from a time of receipt. */
export type StartAt = "earliest" | "latest" | { afterCursor: string } | { time: Date };

export function toStart(start: StartAt): Start {
  if (start === "earliest" || start === "latest") {
    return create(StartSchema, { at: { case: start, value: true } });
  }
  // Plain JavaScript can pass anything.
  const { afterCursor, time } = Object(start) as Record<string, unknown>;
  if (typeof afterCursor === "string") {
    return create(StartSchema, { at: { case: "afterCursor", value: afterCursor } });
  }
  if (time instanceof Date && !Number.isNaN(time.getTime())) {
    return create(StartSchema, { at: { case: "time", value: timestampFromDate(time) } });
  }
  throw new TypeError('start must be "earliest", "latest", { afterCursor: string } or { time: Date }');
}
