package dev.waffobridge.client;

import static com.google.common.base.Preconditions.checkArgument;
import static com.google.common.base.Preconditions.checkState;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.waffobridge.bridge.v1.Join;
import dev.waffobridge.bridge.v1.Start;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * One member of a consumer group. It runs a {@link Handler} on each delivery, settles it, and
 * extends its deadline in the meantime. Delivery is at least once: deduplicate on the event's id.
 */
public final class GroupConsumer implements AutoCloseable {
  private final Membership membership;
  private final AtomicBoolean started = new AtomicBoolean();
  private final CountDownLatch finished = new CountDownLatch(1);
  private volatile boolean timedOut;

  private GroupConsumer(Membership membership) {
    this.membership = membership;
  }

  /**
   * Consumes until {@link #stop} or {@link #close}, then drains and returns. Call it once.
   *
   * @throws io.grpc.StatusRuntimeException on an error that a retry cannot cure
   * @throws DrainTimeoutException if the drain takes too long
   * @throws InterruptedException if this thread is interrupted; it then leaves without draining
   */
  public void run() throws InterruptedException {
    checkState(started.compareAndSet(false, true), "a consumer runs only once");
    try {
      timedOut = !membership.run();
    } finally {
      finished.countDown();
    }
    if (timedOut) {
      throw new DrainTimeoutException();
    }
  }

  /** Begins to drain, without waiting. Safe from any thread, a handler's included. */
  public void stop() {
    membership.requestDrain();
  }

  /**
   * Drains, and waits until {@link #run} has ended. Fit for a shutdown hook, not for a handler.
   *
   * @throws DrainTimeoutException if the drain that it waited for timed out. After a shutdown hook
   *     the JVM may halt before {@code run} can tell anyone
   */
  @Override
  public void close() {
    boolean running = started.get() && finished.getCount() > 0;
    stop();
    if (started.get()) {
      Uninterruptibles.awaitUninterruptibly(finished);
    }
    if (running && timedOut) {
      throw new DrainTimeoutException();
    }
  }

  /** The member's options. */
  public static final class Builder {
    private static final int MOST_IN_FLIGHT = 10_000;

    private final Endpoint endpoint;
    private final Join.Builder join = Join.newBuilder().setMaxInFlight(16);
    private Duration maxExtension = Duration.ofMinutes(10);
    private Duration drainTimeout = Duration.ofSeconds(30);

    Builder(Endpoint endpoint, String group) {
      this.endpoint = endpoint;
      join.setGroup(group);
    }

    /** Where the group starts if it is new. Without this, the group must exist. */
    public Builder start(Start start) {
      join.setStart(start);
      return this;
    }

    /** The accounts to read. Required where the bridge has several. */
    public Builder accounts(String... accounts) {
      join.clearAccounts().addAllAccounts(List.of(accounts));
      return this;
    }

    /** The kinds to read, such as "payment". The default is all. */
    public Builder kinds(String... kinds) {
      join.clearKinds().addAllKinds(List.of(kinds));
      return this;
    }

    /** The current statuses to read, such as "PAY_SUCCESS". The default is all. */
    public Builder statuses(String... statuses) {
      join.clearStatuses().addAllStatuses(List.of(statuses));
      return this;
    }

    /** Asks for all history: what the system before the bridge booked. The default is false. */
    public Builder includeHistory(boolean includeHistory) {
      join.setIncludeHistory(includeHistory);
      return this;
    }

    /** Names this member in the delivery log. The default is its network address. */
    public Builder member(String member) {
      join.setMember(member);
      return this;
    }

    /** The most handlers that run at once, each on its own thread. The default is 16. */
    public Builder concurrency(int concurrency) {
      checkArgument(
          concurrency >= 1 && concurrency <= MOST_IN_FLIGHT,
          "concurrency must be from 1 to %s",
          MOST_IN_FLIGHT);
      join.setMaxInFlight(concurrency);
      return this;
    }

    /** How long a delivery's deadline keeps being extended. The default is 10 minutes. */
    public Builder maxExtension(Duration limit) {
      checkArgument(!limit.isNegative(), "the extension limit must not be negative");
      maxExtension = limit;
      return this;
    }

    /**
     * How long a drain may take before it interrupts the handlers and fails. The default is 30
     * seconds.
     */
    public Builder drainTimeout(Duration timeout) {
      checkArgument(!timeout.isNegative(), "the drain timeout must not be negative");
      drainTimeout = timeout;
      return this;
    }

    /** Makes the consumer. Nothing happens until {@link GroupConsumer#run}. */
    public GroupConsumer build(Handler handler) {
      Objects.requireNonNull(handler, "handler");
      return new GroupConsumer(
          new Membership(endpoint, join.build(), maxExtension, drainTimeout, handler));
    }
  }
}
