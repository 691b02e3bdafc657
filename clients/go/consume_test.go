// What the real bridge cannot be made to show on cue is scripted here, over a loopback socket.

package waffobridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"

	bridgev1 "github.com/waffo-bridge/waffo-bridge/clients/go/gen/waffo/bridge/v1"
)

type scriptedBridge struct {
	bridgev1.UnimplementedEventServiceServer
	t       *testing.T
	streams chan scriptedStream
	stop    func()
	result  chan error
}

type scriptedStream struct {
	bridgev1.EventService_ConsumeServer
	t    *testing.T
	end  func()
	join *bridgev1.Join
}

func (b *scriptedBridge) Consume(stream bridgev1.EventService_ConsumeServer) error {
	ctx, end := context.WithCancel(stream.Context())
	if first, err := stream.Recv(); err == nil {
		b.streams <- scriptedStream{stream, b.t, end, first.GetJoin()}
		<-ctx.Done()
	}
	end()
	return nil
}

// deliver takes ids whose first letter is the ordering key.
func (s scriptedStream) deliver(drained bool, ids ...string) {
	response := &bridgev1.ConsumeResponse{Drained: drained, AckDeadline: durationpb.New(time.Hour)}
	for _, id := range ids {
		response.Deliveries = append(response.Deliveries, &Delivery{Id: id, Event: &Event{OrderingKey: id[:1]}})
	}
	if err := s.Send(response); err != nil {
		s.t.Fatal(err)
	}
}

// next skips extensions, which come on a clock of their own.
func (s scriptedStream) next() *bridgev1.ConsumeRequest {
	for {
		request, err := s.Recv()
		if err != nil {
			s.t.Fatal(err)
		}
		if request.GetExtend() == nil {
			return request
		}
	}
}

func (s scriptedStream) expectAck(id string) {
	s.t.Helper()
	if got := s.next(); !slices.Equal(got.GetAck().GetDeliveryIds(), []string{id}) {
		s.t.Fatalf("got %v, want an ack of %s", got, id)
	}
}

func consumeScripted(t *testing.T, options ConsumeOptions, handler Handler) *scriptedBridge {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	bridge := &scriptedBridge{t: t, streams: make(chan scriptedStream, 8), stop: stop, result: make(chan error, 1)}
	server := grpc.NewServer()
	bridgev1.RegisterEventServiceServer(server, bridge)
	go server.Serve(listener)
	t.Cleanup(server.Stop)

	client, err := New(Config{Address: listener.Addr().String(), Token: "secret", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	options.Group = "test"
	go func() { bridge.result <- client.Consume(ctx, options, handler) }()
	return bridge
}

func TestTheTokenIsSent(t *testing.T) {
	stream := <-consumeScripted(t, ConsumeOptions{}, func(context.Context, *Delivery) error { return nil }).streams
	if got := metadata.ValueFromIncomingContext(stream.Context(), "authorization"); !slices.Equal(got, []string{"Bearer secret"}) {
		t.Errorf("authorization = %q", got)
	}
}

func TestEveryJoinSaysWhetherToIncludeHistory(t *testing.T) {
	for _, want := range []bool{false, true} {
		bridge := consumeScripted(t, ConsumeOptions{IncludeHistory: want}, func(context.Context, *Delivery) error { return nil })
		for range 2 {
			stream := <-bridge.streams
			if stream.join.GetIncludeHistory() != want {
				t.Errorf("join = %v, want include_history %v", stream.join, want)
			}
			stream.end()
		}
	}
}

func TestEveryFailureIsANackThatTheBridgeAccepts(t *testing.T) {
	for name, c := range map[string]struct {
		fail   func() error
		reason string
		after  time.Duration
	}{
		"panic":    {func() error { panic("boom") }, "panic: boom", 0},
		"goexit":   {func() error { runtime.Goexit(); return nil }, "the handler's goroutine exited", 0},
		"bytes":    {func() error { return errors.New("a\xff") }, "a\ufffd", 0},
		"long":     {func() error { return errors.New(strings.Repeat("x", 5<<20)) }, strings.Repeat("x", 4096), 0},
		"nil":      {func() error { return (*RetryError)(nil) }, "<nil>", 0},
		"wrapped":  {func() error { return fmt.Errorf("a: %w", &RetryError{time.Minute, io.EOF}) }, "a: EOF", time.Minute},
		"negative": {func() error { return &RetryError{-time.Minute, io.EOF} }, "EOF", 0},
		"distant":  {func() error { return &RetryError{1000 * time.Hour, io.EOF} }, "EOF", 720 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			stream := <-consumeScripted(t, ConsumeOptions{}, func(context.Context, *Delivery) error { return c.fail() }).streams
			stream.deliver(false, "a1")
			nack := stream.next().GetNack()
			if nack.GetDeliveryId() != "a1" || nack.Reason != c.reason || nack.RetryAfter.AsDuration() != c.after {
				t.Errorf("nack = %v", nack)
			}
		})
	}
}

func TestARedeliveryWaitsForTheOldStreamsHandler(t *testing.T) {
	started, finish := make(chan string, 8), make(chan struct{})
	bridge := consumeScripted(t, ConsumeOptions{}, func(_ context.Context, delivery *Delivery) error {
		started <- delivery.Id
		if delivery.Id == "a1" {
			<-finish
		}
		return nil
	})
	old := <-bridge.streams
	old.deliver(false, "a1")
	<-started
	old.end()

	stream := <-bridge.streams
	stream.deliver(false, "a2")
	stream.deliver(false, "a3", "b1")
	stream.expectAck("b1")
	close(finish)
	stream.expectAck("a3")
	if got := []string{<-started, <-started}; !slices.Equal(got, []string{"b1", "a3"}) {
		t.Errorf("started %v", got)
	}
}

func TestShutdownHandlesWhatArrivesUntilDrained(t *testing.T) {
	bridge := consumeScripted(t, ConsumeOptions{}, func(ctx context.Context, _ *Delivery) error { return ctx.Err() })
	stream := <-bridge.streams
	stream.deliver(false, "a1")
	stream.expectAck("a1")
	bridge.stop()
	if got := stream.next(); got.GetDrain() == nil {
		t.Fatalf("got %v, want a drain", got)
	}
	stream.deliver(true, "b1")
	stream.expectAck("b1")
	if _, err := stream.Recv(); err != io.EOF {
		t.Fatalf("got %v, want the send side closed", err)
	}
	stream.end()
	if err := <-bridge.result; err != nil {
		t.Error(err)
	}
}

func TestAStuckHandlerTimesTheDrainOut(t *testing.T) {
	contexts := make(chan context.Context)
	bridge := consumeScripted(t, ConsumeOptions{DrainTimeout: time.Millisecond}, func(ctx context.Context, _ *Delivery) error {
		contexts <- ctx
		<-t.Context().Done()
		return nil
	})
	(<-bridge.streams).deliver(false, "a1")
	ctx := <-contexts
	bridge.stop()
	if err := <-bridge.result; !errors.Is(err, ErrDrainTimeout) || ctx.Err() == nil {
		t.Errorf("Consume = %v, and the handler's context says %v", err, ctx.Err())
	}
}
