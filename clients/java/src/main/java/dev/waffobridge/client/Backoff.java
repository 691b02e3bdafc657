package dev.waffobridge.client;

import io.grpc.Status;
import java.time.Duration;
import java.util.EnumSet;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;

/** Delays that double from 100 ms to 10 s, jittered so that readers do not return all at once. */
final class Backoff {
  private static final long FIRST_MILLIS = 100;
  private static final long LONGEST_MILLIS = 10_000;
  private static final Set<Status.Code> INCURABLE =
      EnumSet.of(
          Status.Code.INVALID_ARGUMENT,
          Status.Code.OUT_OF_RANGE,
          Status.Code.FAILED_PRECONDITION,
          Status.Code.NOT_FOUND,
          Status.Code.UNAUTHENTICATED,
          Status.Code.PERMISSION_DENIED,
          Status.Code.UNIMPLEMENTED,
          Status.Code.DATA_LOSS);

  private long ceiling = FIRST_MILLIS;

  /** It lists the statuses to stop on, since a broken connection shows up under many. */
  static boolean isPointlessAfter(Status status) {
    return INCURABLE.contains(status.getCode());
  }

  Duration next() {
    long millis = ThreadLocalRandom.current().nextLong(ceiling / 2, ceiling + 1);
    ceiling = Math.min(ceiling * 2, LONGEST_MILLIS);
    return Duration.ofMillis(millis);
  }

  void reset() {
    ceiling = FIRST_MILLIS;
  }
}
