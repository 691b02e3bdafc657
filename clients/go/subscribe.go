// Reading the log in order, from a cursor.

package waffobridge

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"google.golang.org/protobuf/proto"

	bridgev1 "github.com/waffo-bridge/waffo-bridge/clients/go/gen/waffo/bridge/v1"
)

// Event is one notification from Waffo: verified, stored and typed.
type Event = bridgev1.Event

// SubscribeOptions says what to read.
type SubscribeOptions struct {
	// Start is required: [Earliest], [Latest], [After] or [Since].
	Start *bridgev1.Start
	// Accounts may be empty only where the bridge has one account.
	Accounts []string
	// Kinds are such as "payment". Empty means all.
	Kinds []string
	// IncludeRaw asks for each event's body and signature as received.
	IncludeRaw bool
}

// Subscribe yields events in log order, with no gaps, until ctx ends. To carry on in a later run, save
// each event's Cursor once it is handled, and start [After] it.
//
// An error is the last thing yielded, and is one that no retry can cure. status.Code tells which.
func (c *Client) Subscribe(ctx context.Context, options SubscribeOptions) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		if err := c.subscribe(ctx, options, yield); err != nil {
			yield(nil, err)
		}
	}
}

func (c *Client) subscribe(ctx context.Context, options SubscribeOptions, yield func(*Event, error) bool) error {
	if options.Start.GetAt() == nil {
		return errors.New("waffobridge: Subscribe needs a Start")
	}
	request := &bridgev1.SubscribeRequest{
		Start:      options.Start,
		Accounts:   options.Accounts,
		Kinds:      options.Kinds,
		IncludeRaw: options.IncludeRaw,
	}
	if err := sendable(request); err != nil {
		return err
	}
	return c.reconnect(ctx, func(l *link) error {
		defer context.AfterFunc(ctx, func() { l.cut(nil) })()
		stream, err := await(l, func() (bridgev1.EventService_SubscribeClient, error) {
			return l.service.Subscribe(l.ctx, request)
		})
		if err != nil {
			return err
		}
		for {
			response, err := await(l, stream.Recv)
			if err != nil {
				return err
			}
			l.heard = true
			for _, event := range response.Events {
				if ctx.Err() != nil || !yield(event, nil) {
					return nil
				}
			}
			// A heartbeat's cursor counts too, or Latest would skip what arrives during a reconnect.
			request.Start = After(response.Cursor)
		}
	})
}

// sendable refuses text that is not UTF-8, which gRPC would report as it does a broken connection.
func sendable(request proto.Message) error {
	if _, err := proto.Marshal(request); err != nil {
		return fmt.Errorf("waffobridge: bad options: %w", err)
	}
	return nil
}
