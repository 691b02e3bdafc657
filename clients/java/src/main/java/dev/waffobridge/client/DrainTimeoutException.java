package dev.waffobridge.client;

/**
 * A {@link GroupConsumer} gave up waiting for its handlers or for the bridge. What was not acked is
 * delivered again.
 */
public final class DrainTimeoutException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  DrainTimeoutException() {
    super("the drain timed out; what was not acked will be sent again");
  }
}
