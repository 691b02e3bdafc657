// A gRPC channel that lets go of its sockets when it is closed.
//
// The stock one waits for the peer's goodbye. A silent peer sends none, so each reconnect would leak a
// socket, and one that is stuck in a TLS handshake would keep the process from exiting.

import type { Socket } from "node:net";
import { ChannelCredentials, type ChannelOptions, Client, type experimental } from "@grpc/grpc-js";

export class Channel extends Client {
  readonly #sockets: WatchedSockets;

  constructor(target: string, credentials: ChannelCredentials, options: ChannelOptions) {
    const sockets = new WatchedSockets(credentials);
    // A shared pool would hand a dead connection to the next channel.
    super(target, sockets, { ...options, "grpc.use_local_subchannel_pool": 1 });
    this.#sockets = sockets;
  }

  override close(): void {
    super.close();
    this.#sockets.destroy();
  }
}

/** Credentials are the one place where @grpc/grpc-js shows its sockets. */
class WatchedSockets extends ChannelCredentials {
  readonly #inner: ChannelCredentials;
  readonly #open = new Set<Socket>();
  #destroyed = false;

  constructor(inner: ChannelCredentials) {
    super();
    this.#inner = inner;
  }

  destroy(): void {
    this.#destroyed = true;
    for (const socket of this.#open) socket.destroy();
  }

  override _isSecure(): boolean {
    return this.#inner._isSecure();
  }

  override _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  override _createSecureConnector(
    ...args: Parameters<ChannelCredentials["_createSecureConnector"]>
  ): experimental.SecureConnector {
    const connector = this.#inner._createSecureConnector(...args);
    return {
      connect: (socket) => {
        // The library destroys a socket that its credentials refuse.
        if (this.#destroyed) return Promise.reject(new Error("the channel is closed"));
        this.#open.add(socket.once("close", () => this.#open.delete(socket)));
        return connector.connect(socket);
      },
      waitForReady: () => connector.waitForReady(),
      getCallCredentials: () => connector.getCallCredentials(),
      destroy: () => connector.destroy(),
    };
  }
}
