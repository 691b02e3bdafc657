package dev.waffobridge.client;

import io.grpc.ChannelCredentials;
import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.stub.MetadataUtils;
import java.time.Duration;

/** Where a bridge is and how to connect to it. Not a record, whose text would show the token. */
final class Endpoint {
  private static final int RECEIVE_LIMIT = 64 << 20;

  final Duration heartbeatTimeout;
  final RetryListener retryListener;
  private final String address;
  private final ChannelCredentials credentials;
  private final Metadata headers = new Metadata();

  Endpoint(
      String address,
      ChannelCredentials credentials,
      String token,
      Duration heartbeatTimeout,
      RetryListener retryListener) {
    this.address = address;
    this.credentials = credentials;
    this.heartbeatTimeout = heartbeatTimeout;
    this.retryListener = retryListener;
    if (!token.isEmpty()) {
      headers.put(
          Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER), "Bearer " + token);
    }
  }

  ManagedChannel openChannel() {
    return Grpc.newChannelBuilder(
            "dns:///" + address.replace("[", "%5B").replace("]", "%5D"), credentials)
        .maxInboundMessageSize(RECEIVE_LIMIT)
        .intercept(MetadataUtils.newAttachHeadersInterceptor(headers))
        .build();
  }
}
