// Asking and catching up, against a bridge that fails halfway on cue.

package waffobridge

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	bridgev1 "github.com/waffo-bridge/waffo-bridge/clients/go/gen/waffo/bridge/v1"
)

var errRestarting = status.Error(codes.Unavailable, "restarting")

type falteringBridge struct {
	bridgev1.UnimplementedEventServiceServer
	lists chan *bridgev1.ListEntitiesRequest
}

func (falteringBridge) Subscribe(request *bridgev1.SubscribeRequest, stream bridgev1.EventService_SubscribeServer) error {
	if request.Start.GetAfterCursor() == "1" {
		return stream.Send(&bridgev1.SubscribeResponse{Events: []*Event{{Id: "b", History: request.IncludeHistory}}, Cursor: "2"})
	}
	_ = stream.Send(&bridgev1.SubscribeResponse{Events: []*Event{{Id: "a", History: request.IncludeHistory}}, Cursor: "1"})
	return errRestarting
}

func (b falteringBridge) ListEntities(_ context.Context, request *bridgev1.ListEntitiesRequest) (*bridgev1.ListEntitiesResponse, error) {
	b.lists <- request
	switch request.PageToken {
	case "":
		return &bridgev1.ListEntitiesResponse{NextPageToken: "second"}, nil
	case "second":
		return &bridgev1.ListEntitiesResponse{Entities: []*Entity{{Id: "a"}}, NextPageToken: "third"}, nil
	default:
		return nil, errRestarting
	}
}

func faltering(t *testing.T) (*Client, falteringBridge) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	bridge, server := falteringBridge{lists: make(chan *bridgev1.ListEntitiesRequest, 8)}, grpc.NewServer()
	bridgev1.RegisterEventServiceServer(server, bridge)
	go server.Serve(listener)
	t.Cleanup(server.Stop)
	client, err := New(Config{Address: listener.Addr().String(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return client, bridge
}

func TestCatchUpResumesAStreamThatBreaksHalfway(t *testing.T) {
	client, _ := faltering(t)
	var ids []string
	cursor, err := client.CatchUp(t.Context(), SubscribeOptions{Start: Earliest()}, func(event *Event) error {
		ids = append(ids, event.Id)
		return nil
	})
	if err != nil || cursor != "2" || !slices.Equal(ids, []string{"a", "b"}) {
		t.Fatalf("got %v, the cursor %q and %v", ids, cursor, err)
	}
}

func TestEverySubscriptionSaysWhetherToIncludeHistory(t *testing.T) {
	client, _ := faltering(t)
	for _, want := range []bool{false, true} {
		var got []bool
		_, err := client.CatchUp(t.Context(), SubscribeOptions{Start: Earliest(), IncludeHistory: want}, func(event *Event) error {
			got = append(got, event.History)
			return nil
		})
		if err != nil || !slices.Equal(got, []bool{want, want}) {
			t.Errorf("IncludeHistory %v: got %v and %v", want, got, err)
		}
	}
}

func TestCatchUpThatIsCutShortIsAnError(t *testing.T) {
	client, _ := faltering(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := SubscribeOptions{Start: Earliest()}
	if _, err := client.CatchUp(ctx, options, func(*Event) error { return errRestarting }); !errors.Is(err, errRestarting) {
		t.Errorf("got %v, want the handler's error", err)
	}
	if _, err := client.CatchUp(ctx, options, func(*Event) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestListIsLazyKeepsItsFiltersAndReportsALostPage(t *testing.T) {
	client, bridge := faltering(t)
	listing, err := client.List(t.Context(), ListOptions{
		Accounts: []string{"live"}, ID: "order", UserID: "user", Open: true, Conflict: true, Unpaid: true,
		DueBefore: time.Unix(1, 0), Since: time.Unix(2, 0), Until: time.Unix(3, 0), PageSize: 7,
	})
	if err != nil || len(bridge.lists) != 1 {
		t.Fatalf("got %v after %d calls", err, len(bridge.lists))
	}
	var seen []string
	for entity, err := range listing.All {
		seen = append(seen, entity.GetId(), status.Code(err).String())
	}
	if !slices.Equal(seen, []string{"a", "OK", "", "Unavailable"}) {
		t.Fatalf("got %q", seen)
	}
	at := func(seconds int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: seconds} }
	for _, token := range []string{"", "second", "third"} {
		want := &bridgev1.ListEntitiesRequest{
			Accounts: []string{"live"}, Id: "order", UserId: "user", Open: true, Conflict: true, Unpaid: true,
			DueBefore: at(1), Since: at(2), Until: at(3), PageSize: 7, PageToken: token,
		}
		if got := <-bridge.lists; !proto.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
