// One Consume stream, from Join to its end.

package waffobridge

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	bridgev1 "github.com/waffo-bridge/waffo-bridge/clients/go/gen/waffo/bridge/v1"
)

// The bridge's limits on a Nack.
const (
	longestReason = 4 << 10
	longestRetry  = 30 * 24 * time.Hour
)

// A membership settles deliveries on the stream that brought them, so an id never reaches another.
type membership struct {
	link         *link
	workers      *pool
	handle       func(delivery *Delivery, settle func(error))
	pinStart     func(groupStart *bridgev1.Start)
	maxExtension time.Duration

	stream    bridgev1.EventService_ConsumeClient
	held      sync.Map // from a delivery's id to its *lease
	unsettled sync.WaitGroup

	sending sync.Mutex
	closed  bool
}

// run returns when the stream ends. The end of ctx starts a drain, which leads to that.
func (m *membership) run(ctx context.Context, join *bridgev1.Join) error {
	// Until the bridge answers there is nothing to drain, and maybe nobody to ask.
	keepLink := context.AfterFunc(ctx, func() { m.link.cut(nil) })
	response, err := await(m.link, func() (*bridgev1.ConsumeResponse, error) { return m.join(join) })
	if cut := !keepLink(); cut || err != nil {
		return err
	}
	m.link.heard = true
	defer context.AfterFunc(ctx, func() {
		m.send(&bridgev1.ConsumeRequest{Action: &bridgev1.ConsumeRequest_Drain{Drain: &bridgev1.Drain{}}})
	})()

	var ackDeadline time.Duration
	stopExtending, drained := func() {}, false
	for ; err == nil; response, err = await(m.link, m.stream.Recv) {
		m.pinStart(response.GroupStart)
		// An operator can change the deadline while the stream is open.
		if deadline := response.AckDeadline.AsDuration(); deadline > 0 && deadline != ackDeadline {
			stopExtending()
			ackDeadline, stopExtending = deadline, m.extendWithin(deadline)
		}
		for _, delivery := range response.Deliveries {
			m.accept(delivery, newLease(ackDeadline, m.maxExtension))
		}
		if response.Drained && !drained {
			drained = true
			go m.closeOnceSettled()
		}
	}
	return err
}

func (m *membership) join(join *bridgev1.Join) (first *bridgev1.ConsumeResponse, err error) {
	if m.stream, err = m.link.service.Consume(m.link.ctx); err != nil {
		return nil, err
	}
	m.send(&bridgev1.ConsumeRequest{Action: &bridgev1.ConsumeRequest_Join{Join: join}})
	return m.stream.Recv()
}

func (m *membership) accept(delivery *Delivery, lease *lease) {
	id := delivery.Id
	m.held.Store(id, lease)
	m.unsettled.Add(1)
	release := func() {
		m.held.Delete(id)
		m.unsettled.Done()
	}
	settle := func(outcome error) {
		m.send(verdict(id, outcome))
		release()
	}
	run := func() {
		if lease.lapsed() {
			release()
		} else {
			m.handle(delivery, settle)
		}
	}
	m.workers.submit(job{key: delivery.GetEvent().GetOrderingKey(), run: run, drop: release})
}

// extendWithin keeps the held deliveries alive until the link ends or stop is called.
func (m *membership) extendWithin(ackDeadline time.Duration) (stop func()) {
	ctx, stop := context.WithCancel(m.link.ctx)
	go func() {
		for {
			m.extend(ackDeadline)
			select {
			case <-time.After(ackDeadline / 3):
			case <-ctx.Done():
				return
			}
		}
	}()
	return stop
}

func (m *membership) extend(ackDeadline time.Duration) {
	extend := &bridgev1.Extend{}
	for id, held := range m.held.Range {
		if held.(*lease).extend(ackDeadline) {
			extend.DeliveryIds = append(extend.DeliveryIds, id.(string))
		}
	}
	if len(extend.DeliveryIds) > 0 {
		m.send(&bridgev1.ConsumeRequest{Action: &bridgev1.ConsumeRequest_Extend{Extend: extend}})
	}
}

func (m *membership) send(request *bridgev1.ConsumeRequest) {
	m.sending.Lock()
	defer m.sending.Unlock()
	if !m.closed {
		// A failure ends the stream, and Recv reports why.
		m.closed = m.stream.Send(request) != nil
	}
}

// closeOnceSettled tells the bridge that nothing follows. It ends the stream when the acks are stored.
func (m *membership) closeOnceSettled() {
	m.unsettled.Wait()
	m.sending.Lock()
	defer m.sending.Unlock()
	m.closed = true
	_ = m.stream.CloseSend()
}

func verdict(id string, outcome error) *bridgev1.ConsumeRequest {
	if outcome == nil {
		ack := &bridgev1.Ack{DeliveryIds: []string{id}}
		return &bridgev1.ConsumeRequest{Action: &bridgev1.ConsumeRequest_Ack{Ack: ack}}
	}
	// Unlike a call of Error, Sprint survives a nil pointer inside the interface.
	reason := fmt.Sprint(outcome)
	reason = strings.ToValidUTF8(reason[:min(len(reason), longestReason)], "\ufffd")
	nack := &bridgev1.Nack{DeliveryId: id, Reason: reason}
	if retry, _ := errors.AsType[*RetryError](outcome); retry != nil {
		nack.RetryAfter = durationpb.New(min(max(retry.After, 0), longestRetry))
	}
	return &bridgev1.ConsumeRequest{Action: &bridgev1.ConsumeRequest_Nack{Nack: nack}}
}
