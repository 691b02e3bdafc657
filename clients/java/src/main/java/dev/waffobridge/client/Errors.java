package dev.waffobridge.client;

import com.google.protobuf.Any;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.rpc.ErrorInfo;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.StatusProto;
import java.util.EnumSet;
import java.util.Optional;
import java.util.Set;

/** Tells the bridge's own refusals from errors that may pass. */
public final class Errors {
  private static final Set<Status.Code> FINAL_CODES =
      EnumSet.of(
          Status.Code.INVALID_ARGUMENT,
          Status.Code.OUT_OF_RANGE,
          Status.Code.FAILED_PRECONDITION,
          Status.Code.NOT_FOUND,
          Status.Code.UNAUTHENTICATED,
          Status.Code.PERMISSION_DENIED);

  private Errors() {}

  /**
   * The bridge's reason, such as {@code EXPIRED_CURSOR}. Empty if the error is not the bridge's.
   */
  public static Optional<String> reason(StatusRuntimeException error) {
    try {
      var status = StatusProto.fromStatusAndTrailers(error.getStatus(), error.getTrailers());
      for (Any detail : status.getDetailsList()) {
        if (detail.is(ErrorInfo.class)) {
          ErrorInfo info = detail.unpack(ErrorInfo.class);
          if (info.getDomain().equals("waffo-bridge")) {
            return Optional.of(info.getReason());
          }
        }
      }
      return Optional.empty();
    } catch (IllegalArgumentException | InvalidProtocolBufferException malformed) {
      return Optional.empty();
    }
  }

  /** It trusts no code alone, since a proxy may answer with any of them during a deploy. */
  static boolean isFinal(StatusRuntimeException error) {
    boolean finalCode = FINAL_CODES.contains(error.getStatus().getCode());
    return reason(error).filter(reason -> finalCode || reason.equals("EVENT_DAMAGED")).isPresent();
  }

  static boolean isNoSuchEntity(StatusRuntimeException error) {
    return reason(error).filter("NOT_FOUND"::equals).isPresent();
  }
}
