package dev.waffobridge.client;

import dev.waffobridge.bridge.v1.Event;
import dev.waffobridge.bridge.v1.EventServiceGrpc;
import dev.waffobridge.bridge.v1.SubscribeRequest;
import dev.waffobridge.bridge.v1.SubscribeResponse;
import io.grpc.Status;
import java.util.ArrayDeque;
import java.util.Optional;
import java.util.Queue;
import java.util.function.Consumer;

/**
 * The log's events, in order and with no gaps, across any number of reconnections. One thread reads
 * it; any thread may close it.
 */
public final class EventStream implements AutoCloseable {
  private final ReconnectingCall<SubscribeRequest, SubscribeResponse> call;
  private final Queue<Event> unread = new ArrayDeque<>();
  private SubscribeRequest request;
  private boolean caughtUp;
  private volatile boolean closed;

  EventStream(Endpoint endpoint, SubscribeRequest request) {
    this.request = request;
    this.call =
        new ReconnectingCall<>(endpoint, EventServiceGrpc.getSubscribeMethod(), new Responses());
  }

  /**
   * Waits for the next event. Empty once the stream is closed, which any exception also does, or
   * once one with {@code until_caught_up} has caught up.
   *
   * @throws io.grpc.StatusRuntimeException on an error that a retry cannot cure
   */
  public Optional<Event> next() throws InterruptedException {
    try {
      while (!closed && !caughtUp && unread.isEmpty()) {
        call.step(Long.MAX_VALUE);
      }
    } catch (InterruptedException | RuntimeException e) {
      closed = true;
      throw e;
    } finally {
      // Also covers a connection that was being opened as another thread closed the stream.
      if (closed) {
        call.disconnect();
      }
    }
    return closed ? Optional.empty() : Optional.ofNullable(unread.poll());
  }

  /**
   * Gives the action each event until there is no next. Any exception closes the stream.
   *
   * @throws io.grpc.StatusRuntimeException on an error that a retry cannot cure
   */
  public void forEach(Consumer<Event> action) throws InterruptedException {
    try {
      for (Optional<Event> event = next(); event.isPresent(); event = next()) {
        action.accept(event.get());
      }
    } finally {
      close();
    }
  }

  /** The cursor of the last response. */
  String receivedThrough() {
    return request.getStart().getAfterCursor();
  }

  /** Drops the connection, and wakes a thread that waits for an event. */
  @Override
  public void close() {
    closed = true;
    call.post(call::stopReconnecting);
    call.disconnect();
  }

  private final class Responses implements ReconnectingCall.Listener<SubscribeResponse> {
    @Override
    public void opened() {
      call.send(request);
      call.finishSending();
    }

    @Override
    public void received(SubscribeResponse response) {
      unread.addAll(response.getEventsList());
      // A heartbeat's cursor counts too: it pins "latest", which a reconnection would move.
      request = request.toBuilder().setStart(Starts.afterCursor(response.getCursor())).build();
    }

    @Override
    public void ended(Status status) {
      if (status.isOk() && request.getUntilCaughtUp()) {
        caughtUp = true;
        call.stopReconnecting();
      }
    }
  }
}
