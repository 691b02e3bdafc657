package dev.waffobridge.client;

import java.time.Duration;
import java.util.Objects;

/** Thrown by a {@link Handler} to override the group's retry schedule for one delivery. */
public final class RetryAfterException extends RuntimeException {
  private static final long serialVersionUID = 1L;
  private static final Duration LONGEST = Duration.ofDays(30);

  private final Duration delay;

  /** The delay is brought into the range that the bridge accepts, zero to 30 days. */
  public RetryAfterException(String reason, Duration delay) {
    super(reason);
    if (Objects.requireNonNull(delay, "delay").isNegative()) {
      this.delay = Duration.ZERO;
    } else {
      this.delay = delay.compareTo(LONGEST) > 0 ? LONGEST : delay;
    }
  }

  /** How long the bridge waits before the next attempt. */
  public Duration delay() {
    return delay;
  }
}
