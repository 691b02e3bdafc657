package dev.waffobridge.client;

import static com.google.common.base.Preconditions.checkArgument;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import dev.waffobridge.bridge.v1.Entity;
import dev.waffobridge.bridge.v1.Event;
import dev.waffobridge.bridge.v1.GetEntityRequest;
import dev.waffobridge.bridge.v1.ListEntitiesRequest;
import dev.waffobridge.bridge.v1.Start;
import dev.waffobridge.bridge.v1.SubscribeRequest;
import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import io.grpc.TlsChannelCredentials;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * The way to one bridge. It is immutable and holds no connection: each call makes, replaces and
 * closes its own.
 */
public final class BridgeClient {
  private final Endpoint endpoint;

  private BridgeClient(Endpoint endpoint) {
    this.endpoint = endpoint;
  }

  /** Starts from the bridge's gRPC address, as {@code HOST:PORT}. */
  public static Builder builder(String address) {
    return new Builder(address);
  }

  /** Asks a bridge with one account for the entity with Waffo's id, or your request id. */
  public Optional<Entity> get(String kind, String id) throws InterruptedException {
    return get(kind, id, Duration.ZERO);
  }

  /** The same, but waits this long for the entity to exist and not be open. */
  public Optional<Entity> get(String kind, String id, Duration wait) throws InterruptedException {
    return get(
        GetEntityRequest.newBuilder()
            .setKind(kind)
            .setId(id)
            .setWait(Requests.duration(wait))
            .build());
  }

  /**
   * Gives one entity, or nothing if the bridge knows of none. When a wait runs out it gives what is
   * there, so check {@code getOpen}. It reconnects for as long as the wait lasts.
   *
   * @throws io.grpc.StatusRuntimeException if the bridge refuses, or cannot be reached by then
   */
  public Optional<Entity> get(GetEntityRequest request) throws InterruptedException {
    Duration wait =
        Duration.ofSeconds(request.getWait().getSeconds(), request.getWait().getNanos());
    checkArgument(!wait.isNegative(), "the wait must not be negative");
    return new Questions(endpoint).get(request, wait);
  }

  /**
   * Fetches the first page of the entities that pass the filters, and the rest as you iterate.
   *
   * @throws io.grpc.StatusRuntimeException if a page fails, since none is retried
   */
  public Listing list(ListEntitiesRequest request) {
    return new Listing(new Questions(endpoint), request);
  }

  /** Reads every event in log order, from a place that you keep. */
  public EventStream subscribe(Start start) {
    return subscribe(SubscribeRequest.newBuilder().setStart(start).build());
  }

  /**
   * Reads in log order, with the request's start, filters, {@code include_history} and {@code
   * include_raw}.
   */
  public EventStream subscribe(SubscribeRequest request) {
    checkArgument(request.getStart().getAtCase() != Start.AtCase.AT_NOT_SET, "a start is required");
    return new EventStream(endpoint, request);
  }

  /**
   * Gives the action each event up to the present end of the log, and returns the cursor that the
   * next run starts after. It resumes a broken connection, and throws whatever the action throws.
   *
   * @throws io.grpc.StatusRuntimeException on an error that a retry cannot cure
   */
  public String catchUp(SubscribeRequest request, Consumer<Event> action)
      throws InterruptedException {
    try (EventStream events = subscribe(request.toBuilder().setUntilCaughtUp(true).build())) {
      events.forEach(action);
      return events.receivedThrough();
    }
  }

  /** Describes a member of a group, whose progress the bridge keeps. */
  public GroupConsumer.Builder consume(String group) {
    return new GroupConsumer.Builder(endpoint, group);
  }

  /**
   * Opens a channel with this client's token and TLS, for the generated stubs. You shut it down.
   */
  public ManagedChannel openChannel() {
    return endpoint.openChannel();
  }

  /** The connection's options. */
  public static final class Builder {
    private final HostAndPort address;
    private TlsChannelCredentials.Builder tls;
    private String token = "";
    private boolean allowCleartextToken;
    private Duration heartbeatTimeout = Duration.ofSeconds(45);
    private RetryListener retryListener = Builder::logRetry;

    private Builder(String address) {
      checkArgument(!address.contains("/"), "the address must be HOST:PORT, not a URL");
      this.address = HostAndPort.fromString(address.strip());
      checkArgument(
          this.address.hasPort() && !this.address.getHost().isEmpty(),
          "the address must be HOST:PORT, not \"%s\"",
          address);
    }

    /** Sends this bearer token. Null or blank means none; white space around it is dropped. */
    public Builder token(String token) {
      // A token read from a file may bring a byte order mark and a line ending.
      String bare = token == null ? "" : token.replaceFirst("^\uFEFF", "").strip();
      checkArgument(bare.matches("[!-~]*"), "the token must be printable ASCII with no spaces");
      this.token = bare;
      return this;
    }

    /** Turns on TLS, trusting the JVM's roots unless {@link #tlsRoots} gives others. */
    public Builder tls() {
      if (tls == null) {
        tls = TlsChannelCredentials.newBuilder();
      }
      return this;
    }

    /** Turns on TLS, trusting only the certificates in this PEM file. */
    public Builder tlsRoots(Path roots) {
      try {
        tls().tls.trustManager(pem(roots, "CERTIFICATE"));
      } catch (IOException e) {
        throw new UncheckedIOException("cannot read the TLS roots", e);
      }
      return this;
    }

    /** Turns on TLS, presenting this PEM certificate chain. The key is unencrypted PKCS#8 PEM. */
    public Builder tlsIdentity(Path certificate, Path key) {
      try {
        tls().tls.keyManager(pem(certificate, "CERTIFICATE"), pem(key, "PRIVATE KEY"));
      } catch (IOException e) {
        throw new UncheckedIOException("cannot read the TLS certificate or its key", e);
      }
      return this;
    }

    /** Lets the token leave this machine without TLS, for a network that encrypts by itself. */
    public Builder allowCleartextToken() {
      allowCleartextToken = true;
      return this;
    }

    /** Replaces a connection that is silent for this long. The default is 45 seconds. */
    public Builder heartbeatTimeout(Duration timeout) {
      checkArgument(timeout.compareTo(Duration.ZERO) > 0, "the heartbeat timeout must be positive");
      heartbeatTimeout = timeout;
      return this;
    }

    /** Reports retries to this listener, and not as warnings to {@link System.Logger}. */
    public Builder onRetry(RetryListener listener) {
      retryListener = Objects.requireNonNull(listener, "listener");
      return this;
    }

    /**
     * Makes the client, without connecting.
     *
     * @throws IllegalArgumentException if the token would cross a network in clear text
     */
    public BridgeClient build() {
      checkArgument(
          token.isEmpty() || tls != null || allowCleartextToken || isLoopback(address.getHost()),
          "the token would go to %s in clear text: call tls(), or allowCleartextToken()",
          address);
      ChannelCredentials credentials =
          tls == null ? InsecureChannelCredentials.create() : tls.build();
      return new BridgeClient(
          new Endpoint(address.toString(), credentials, token, heartbeatTimeout, retryListener));
    }

    /**
     * The file from its first block of this type on: the JVM's parser trips on a byte order mark.
     */
    private static InputStream pem(Path file, String type) throws IOException {
      String text = Files.readString(file, ISO_8859_1);
      String marker = "-----BEGIN " + type + "-----";
      int begin = text.indexOf(marker);
      checkArgument(begin >= 0, "%s has no line %s", file, marker);
      return new ByteArrayInputStream(text.substring(begin).getBytes(ISO_8859_1));
    }

    /** Judged by spelling: what a name resolves to can change between connections. */
    private static boolean isLoopback(String host) {
      return host.equalsIgnoreCase("localhost")
          || (InetAddresses.isInetAddress(host)
              && InetAddresses.forString(host).isLoopbackAddress());
    }

    private static void logRetry(Status cause, Duration delay) {
      String message =
          "reconnecting in " + delay.toMillis() + " ms after " + cause.asException().getMessage();
      System.getLogger(BridgeClient.class.getName())
          .log(
              System.Logger.Level.WARNING,
              cause.getCause() == null ? message : message + ": " + cause.getCause());
    }
  }
}
