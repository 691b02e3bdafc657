// Knowing whether a delivery is still ours.

package waffobridge

import (
	"sync"
	"time"
)

// A lease follows the bridge's deadline for one delivery.
type lease struct {
	extendUntil time.Time

	mu       sync.Mutex
	lapsesAt time.Time
}

func newLease(ackDeadline, maxExtension time.Duration) *lease {
	now := time.Now()
	return &lease{extendUntil: now.Add(maxExtension), lapsesAt: now.Add(ackDeadline)}
}

// extend says whether to send an Extend now. One that comes too late does not bring the lease back.
func (l *lease) extend(ackDeadline time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	due := now.Before(l.extendUntil)
	if due && now.Before(l.lapsesAt) {
		l.lapsesAt = now.Add(ackDeadline)
	}
	return due
}

// lapsed means that the bridge has taken the delivery back, and another member may be past it by now.
func (l *lease) lapsed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !time.Now().Before(l.lapsesAt)
}
