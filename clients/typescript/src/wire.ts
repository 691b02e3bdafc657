// Joins the generated descriptors to @grpc/grpc-js.

import { type DescMessage, type DescMethod, fromBinary, type MessageShape } from "@bufbuild/protobuf";

/** The arguments that start a call. Requests are passed as bytes, so a bad one throws where it is made. */
export function route<Output extends DescMessage>(
  method: DescMethod & { output: Output },
): [path: string, write: (bytes: Uint8Array) => Buffer, read: (bytes: Buffer) => MessageShape<Output>] {
  return [
    `/${method.parent.typeName}/${method.name}`,
    (bytes) => Buffer.from(bytes),
    (bytes) => fromBinary<Output>(method.output, bytes),
  ];
}
