package dev.waffobridge.client;

import dev.waffobridge.bridge.v1.Delivery;

/** Your work on one event. Called from several threads, but one at a time for an ordering key. */
@FunctionalInterface
public interface Handler {
  /**
   * Returning acks the delivery. Throwing nacks it, with the exception's message as the reason; a
   * {@link RetryAfterException} also says when to try again.
   */
  void handle(Delivery delivery) throws Exception;
}
