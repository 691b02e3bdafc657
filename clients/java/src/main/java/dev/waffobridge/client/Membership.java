package dev.waffobridge.client;

import static java.lang.System.Logger.Level.WARNING;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import dev.waffobridge.bridge.v1.ConsumeRequest;
import dev.waffobridge.bridge.v1.ConsumeResponse;
import dev.waffobridge.bridge.v1.Delivery;
import dev.waffobridge.bridge.v1.EventServiceGrpc;
import dev.waffobridge.bridge.v1.Join;
import io.grpc.Status;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BooleanSupplier;

/**
 * A member's life in its group: consume, drain, leave. All state belongs to the thread in {@link
 * #run}; handlers run on other threads and post their outcome back to it.
 */
final class Membership {
  private static final System.Logger LOG = System.getLogger(GroupConsumer.class.getName());

  /** What the bridge gets to store the last acks, even when the drain used up its own time. */
  private static final long LEAVE_GRACE = SECONDS.toNanos(5);

  private final boolean joinedAtLatest;
  private final long drainTimeout;
  private final Handler handler;
  private final HeldDeliveries held;
  private final ReconnectingCall<ConsumeRequest, ConsumeResponse> call;
  private final ExecutorService threads =
      Executors.newCachedThreadPool(
          new ThreadFactoryBuilder()
              .setNameFormat("waffo-bridge-handler-%d")
              .setDaemon(true)
              .build());

  private volatile boolean drainRequested;
  private Join join;
  private boolean answered;
  private boolean drained;
  private long ackDeadline = Long.MAX_VALUE;
  private long extendedAt = System.nanoTime();

  Membership(
      Endpoint endpoint, Join join, Duration maxExtension, Duration drainTimeout, Handler handler) {
    this.join = join;
    joinedAtLatest = join.getStart().getLatest();
    this.drainTimeout = NANOSECONDS.convert(drainTimeout);
    this.handler = handler;
    held = new HeldDeliveries(join.getMaxInFlight(), NANOSECONDS.convert(maxExtension));
    call = new ReconnectingCall<>(endpoint, EventServiceGrpc.getConsumeMethod(), new Responses());
  }

  /** Says whether the drain finished in time. */
  boolean run() throws InterruptedException {
    try {
      workUntil(() -> drainRequested, Long.MAX_VALUE);
      return drain();
    } catch (RuntimeException fatal) {
      // Nothing can be settled any more, but the user's work is not cut off half done.
      threads.shutdown();
      threads.awaitTermination(drainTimeout, NANOSECONDS);
      throw fatal;
    } finally {
      call.disconnect();
      threads.shutdownNow();
    }
  }

  /** Safe from any thread. */
  void requestDrain() {
    drainRequested = true;
    call.post(call::stopReconnecting);
  }

  private boolean drain() throws InterruptedException {
    long began = System.nanoTime();
    call.stopReconnecting();
    if (!answered) {
      // Until the bridge answers there is nothing to drain, and maybe nobody to ask.
      call.finishSending();
      workUntil(() -> held.size() == 0, drainTimeout);
      return held.size() == 0;
    }
    call.send(Requests.drain());
    workUntil(() -> (drained || !call.isOpen()) && held.size() == 0, drainTimeout);
    boolean settled = held.size() == 0;
    held.streamEnded();

    // The bridge ends the stream once the acks are stored.
    call.finishSending();
    workUntil(
        () -> !call.isOpen(), Math.max(drainTimeout - (System.nanoTime() - began), LEAVE_GRACE));
    return settled && !call.isOpen();
  }

  private void workUntil(BooleanSupplier done, long limit) throws InterruptedException {
    long began = System.nanoTime();
    for (long now = began; !done.getAsBoolean() && now - began < limit; now = System.nanoTime()) {
      long period = ackDeadline / 3;
      if (now - extendedAt >= period) {
        extend(now);
      }
      call.step(Math.min(limit - (now - began), period - (now - extendedAt)));
    }
  }

  private void extend(long now) {
    extendedAt = now;
    List<String> ids = held.extend(now, ackDeadline);
    if (!ids.isEmpty()) {
      call.send(Requests.extend(ids));
    }
  }

  private void startHandlers() {
    for (Delivery delivery : held.start(System.nanoTime())) {
      threads.execute(
          () -> {
            ConsumeRequest outcome = handle(delivery);
            call.post(() -> settle(delivery, outcome));
          });
    }
  }

  private ConsumeRequest handle(Delivery delivery) {
    try {
      handler.handle(delivery);
      return Requests.ack(delivery.getId());
    } catch (Throwable failure) {
      // An Error too: otherwise the delivery would hold its slot and its key for ever.
      return Requests.nack(delivery.getId(), failure);
    }
  }

  private void settle(Delivery delivery, ConsumeRequest outcome) {
    if (held.finish(delivery)) {
      call.send(outcome);
    }
    startHandlers();
  }

  private final class Responses implements ReconnectingCall.Listener<ConsumeResponse> {
    @Override
    public void opened() {
      answered = false;
      call.send(Requests.join(join));
    }

    @Override
    public void received(ConsumeResponse response) {
      if (response.hasAckDeadline()) {
        long deadline =
            SECONDS.toNanos(response.getAckDeadline().getSeconds())
                + response.getAckDeadline().getNanos();
        // An operator can change it at any time, and what is held still runs on the old one.
        if (deadline != ackDeadline) {
          ackDeadline = deadline;
          extend(System.nanoTime());
        }
      }
      // If a restore loses the group, "latest" would remake it at the log's end, and skip events.
      if (joinedAtLatest && response.hasGroupStart()) {
        join = join.toBuilder().setStart(response.getGroupStart()).build();
      }
      answered = true;
      drained |= response.getDrained();
      // Once the send side is closed, nothing could be settled.
      if (call.isSending()) {
        long now = System.nanoTime();
        response.getDeliveriesList().forEach(delivery -> held.add(delivery, now, ackDeadline));
        startHandlers();
      }
    }

    @Override
    public void ended(Status status) {
      held.streamEnded();
      if (drainRequested && !status.isOk()) {
        LOG.log(
            WARNING, "the drain ended with {0}; some events may be sent again", status.getCode());
      }
    }
  }
}
