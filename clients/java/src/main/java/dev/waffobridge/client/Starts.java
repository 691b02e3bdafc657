package dev.waffobridge.client;

import com.google.protobuf.Timestamp;
import dev.waffobridge.bridge.v1.Start;
import java.time.Instant;

/** The places in the log that a reader can start from. */
public final class Starts {
  private Starts() {}

  /** Before the first event. */
  public static Start earliest() {
    return Start.newBuilder().setEarliest(true).build();
  }

  /** After the last event stored so far. */
  public static Start latest() {
    return Start.newBuilder().setLatest(true).build();
  }

  /** After the event that carried this cursor. */
  public static Start afterCursor(String cursor) {
    return Start.newBuilder().setAfterCursor(cursor).build();
  }

  /** Before the first event received at or after this time. */
  public static Start time(Instant time) {
    return Start.newBuilder()
        .setTime(Timestamp.newBuilder().setSeconds(time.getEpochSecond()).setNanos(time.getNano()))
        .build();
  }
}
