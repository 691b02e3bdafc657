package dev.waffobridge.client;

import dev.waffobridge.bridge.v1.Delivery;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The deliveries that a member holds, and the rules for which may run and which are extended. It
 * outlives streams, because handlers do. Times are nanoseconds from the caller; there is no I/O.
 */
final class HeldDeliveries {
  private static final class Held {
    final Delivery delivery;
    final long receivedAt;
    long extendedAt;
    long ackDeadline;

    /** Its stream is gone, so its id means nothing to the bridge. */
    boolean orphaned;

    Held(Delivery delivery, long now, long ackDeadline) {
      this.delivery = delivery;
      receivedAt = now;
      extendedAt = now;
      this.ackDeadline = ackDeadline;
    }

    /** The bridge has taken it back, and another member may be past it by now. */
    boolean lapsed(long now) {
      return now - extendedAt >= ackDeadline;
    }

    /** An extension that comes too late does not bring it back. */
    void extend(long now, long ackDeadline) {
      if (!lapsed(now)) {
        extendedAt = now;
        this.ackDeadline = ackDeadline;
      }
    }
  }

  private final int concurrency;
  private final long maxExtension;

  // Both are by ordering key.
  private final Map<String, Held> waiting = new LinkedHashMap<>();
  private final Map<String, Held> running = new HashMap<>();

  HeldDeliveries(int concurrency, long maxExtension) {
    this.concurrency = concurrency;
    this.maxExtension = maxExtension;
  }

  /** The bridge has one delivery per key in flight, so this replaces any that still waits. */
  void add(Delivery delivery, long now, long ackDeadline) {
    waiting.put(key(delivery), new Held(delivery, now, ackDeadline));
  }

  /** Moves to running, and returns, those that have a free slot and a free key. */
  List<Delivery> start(long now) {
    List<Delivery> started = new ArrayList<>();
    Iterator<Held> queue = waiting.values().iterator();
    while (running.size() < concurrency && queue.hasNext()) {
      Held held = queue.next();
      if (held.lapsed(now)) {
        queue.remove();
      } else if (running.putIfAbsent(key(held.delivery), held) == null) {
        queue.remove();
        started.add(held.delivery);
      }
    }
    return started;
  }

  /** Frees a running delivery's slot and key, and says whether the current stream can settle it. */
  boolean finish(Delivery delivery) {
    return !running.remove(key(delivery)).orphaned;
  }

  /** The ids to extend now. */
  List<String> extend(long now, long ackDeadline) {
    List<Held> due =
        Stream.concat(running.values().stream(), waiting.values().stream())
            .filter(held -> !held.orphaned && now - held.receivedAt < maxExtension)
            .toList();
    due.forEach(held -> held.extend(now, ackDeadline));
    return due.stream().map(held -> held.delivery.getId()).toList();
  }

  /** The bridge will send all of them again. Running handlers keep their slots and keys. */
  void streamEnded() {
    waiting.clear();
    running.values().forEach(held -> held.orphaned = true);
  }

  int size() {
    return waiting.size() + running.size();
  }

  private static String key(Delivery delivery) {
    return delivery.getEvent().getOrderingKey();
  }
}
