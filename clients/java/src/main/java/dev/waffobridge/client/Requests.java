package dev.waffobridge.client;

import com.google.protobuf.Duration;
import dev.waffobridge.bridge.v1.Ack;
import dev.waffobridge.bridge.v1.ConsumeRequest;
import dev.waffobridge.bridge.v1.Drain;
import dev.waffobridge.bridge.v1.Extend;
import dev.waffobridge.bridge.v1.Join;
import dev.waffobridge.bridge.v1.Nack;
import java.util.List;

/** The things that a member tells the bridge. */
final class Requests {
  /** The bridge keeps no more, and a huge reason could pass its limit on a request's size. */
  private static final int LONGEST_REASON = 4096;

  private Requests() {}

  static ConsumeRequest join(Join join) {
    return ConsumeRequest.newBuilder().setJoin(join).build();
  }

  static ConsumeRequest ack(String id) {
    return ConsumeRequest.newBuilder().setAck(Ack.newBuilder().addDeliveryIds(id)).build();
  }

  static ConsumeRequest nack(String id, Throwable failure) {
    String message = failure.getMessage();
    String reason = message == null ? failure.getClass().getName() : message;
    Nack.Builder nack =
        Nack.newBuilder()
            .setDeliveryId(id)
            .setReason(reason.substring(0, Math.min(reason.length(), LONGEST_REASON)));
    if (failure instanceof RetryAfterException retry) {
      nack.setRetryAfter(duration(retry.delay()));
    }
    return ConsumeRequest.newBuilder().setNack(nack).build();
  }

  static Duration duration(java.time.Duration span) {
    return Duration.newBuilder().setSeconds(span.toSeconds()).setNanos(span.toNanosPart()).build();
  }

  static ConsumeRequest extend(List<String> ids) {
    return ConsumeRequest.newBuilder()
        .setExtend(Extend.newBuilder().addAllDeliveryIds(ids))
        .build();
  }

  static ConsumeRequest drain() {
    return ConsumeRequest.newBuilder().setDrain(Drain.getDefaultInstance()).build();
  }
}
