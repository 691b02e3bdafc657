// The package's public names.

export { Client } from "./client.js";
export type { ConsumeOptions, Handler } from "./consume.js";
export type { ClientOptions, TlsOptions } from "./endpoint.js";
export type { GetOptions, Listing, ListOptions } from "./entities.js";
export { BridgeError, DrainTimeoutError, RetryError } from "./errors.js";
export type { StartAt } from "./start.js";
export type { SubscribeOptions } from "./subscribe.js";
export * from "./gen/waffo/bridge/v1/entity_pb.js";
export * from "./gen/waffo/bridge/v1/event_pb.js";
export * from "./gen/waffo/bridge/v1/event_service_pb.js";
