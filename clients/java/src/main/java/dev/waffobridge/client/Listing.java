package dev.waffobridge.client;

import com.google.common.collect.AbstractIterator;
import com.google.common.collect.Streams;
import dev.waffobridge.bridge.v1.Entity;
import dev.waffobridge.bridge.v1.ListEntitiesRequest;
import dev.waffobridge.bridge.v1.ListEntitiesResponse;
import java.util.Iterator;
import java.util.stream.Stream;

/**
 * Entities, newest first. Each page is fetched when it is needed, and one that fails throws a
 * {@link io.grpc.StatusRuntimeException}.
 */
public final class Listing implements Iterable<Entity> {
  private final Questions questions;
  private final ListEntitiesRequest request;
  private final ListEntitiesResponse first;

  Listing(Questions questions, ListEntitiesRequest request) {
    this.questions = questions;
    this.request = request;
    this.first = questions.page(request);
  }

  /** Subscribe after it, to hear of every change that the list lacks. */
  public String cursor() {
    return first.getCursor();
  }

  /** How many damaged events the bridge passed over. Unless it is 0, entities may be missing. */
  public long passedOverEvents() {
    return first.getPassedOverEvents();
  }

  /** The same entities, fetched just as lazily. */
  public Stream<Entity> stream() {
    return Streams.stream(iterator());
  }

  @Override
  public Iterator<Entity> iterator() {
    return new AbstractIterator<>() {
      private ListEntitiesResponse page = first;
      private int read;

      @Override
      protected Entity computeNext() {
        while (read == page.getEntitiesCount()) {
          if (page.getNextPageToken().isEmpty()) {
            return endOfData();
          }
          page = questions.page(request.toBuilder().setPageToken(page.getNextPageToken()).build());
          read = 0;
        }
        return page.getEntities(read++);
      }
    };
  }
}
