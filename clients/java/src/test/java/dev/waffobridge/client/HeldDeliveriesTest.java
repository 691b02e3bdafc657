package dev.waffobridge.client;

import static dev.waffobridge.client.FakeBridge.delivery;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.waffobridge.bridge.v1.Delivery;
import java.util.List;
import org.junit.jupiter.api.Test;

final class HeldDeliveriesTest {
  private static final long DEADLINE = 30;
  private static final long MAX_EXTENSION = 100;

  private final Delivery a1 = delivery("a1", "a");
  private final Delivery b1 = delivery("b1", "b");

  private HeldDeliveries runningA1(int concurrency) {
    var held = new HeldDeliveries(concurrency, MAX_EXTENSION);
    held.add(a1, 0, DEADLINE);
    assertEquals(List.of(a1), held.start(0));
    return held;
  }

  @Test
  void aHandlerFromAnOldStreamKeepsItsSlotButNotItsId() {
    var held = runningA1(1);
    held.streamEnded();
    held.add(b1, 1, DEADLINE);
    assertEquals(List.of(), held.start(1));
    assertEquals(List.of("b1"), held.extend(2, DEADLINE));
    assertFalse(held.finish(a1));
    assertEquals(List.of(b1), held.start(3));
    assertTrue(held.finish(b1));
  }

  @Test
  void onlyTheLatestRedeliveryRunsAndOnlyAfterTheHandlerBeforeIt() {
    var held = runningA1(4);
    held.add(delivery("a2", "a"), 1, DEADLINE);
    held.add(delivery("a3", "a"), 2, DEADLINE);
    assertEquals(List.of(), held.start(2));
    assertTrue(held.finish(a1));
    assertEquals(List.of(delivery("a3", "a")), held.start(3));
  }

  @Test
  void extensionStopsAtTheLimitAndWhatLapsesNeverRuns() {
    var held = runningA1(1);
    held.add(b1, 0, DEADLINE);
    for (long now : List.of(25L, 50L, 75L, 99L)) {
      assertEquals(List.of("a1", "b1"), held.extend(now, DEADLINE));
    }
    assertEquals(List.of(), held.extend(100, DEADLINE));
    assertTrue(held.finish(a1));
    assertEquals(List.of(), held.start(99 + DEADLINE));
    assertEquals(0, held.size());
  }

  @Test
  void onlyATimelyExtensionKeepsAWaitingDelivery() {
    for (long extendedAt : List.of(DEADLINE - 1, DEADLINE)) {
      var held = runningA1(1);
      held.add(b1, 0, DEADLINE);
      assertEquals(List.of("a1", "b1"), held.extend(extendedAt, DEADLINE));
      assertTrue(held.finish(a1));
      assertEquals(extendedAt < DEADLINE ? List.of(b1) : List.of(), held.start(DEADLINE + 1));
    }
  }
}
