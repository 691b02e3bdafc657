// Places in the log to start from.

package waffobridge

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	bridgev1 "github.com/waffo-bridge/waffo-bridge/clients/go/gen/waffo/bridge/v1"
)

// Earliest starts before the first event.
func Earliest() *bridgev1.Start {
	return &bridgev1.Start{At: &bridgev1.Start_Earliest{Earliest: true}}
}

// Latest starts after the last event stored so far.
func Latest() *bridgev1.Start {
	return &bridgev1.Start{At: &bridgev1.Start_Latest{Latest: true}}
}

// After starts after the event that carried the cursor.
func After(cursor string) *bridgev1.Start {
	return &bridgev1.Start{At: &bridgev1.Start_AfterCursor{AfterCursor: cursor}}
}

// Since starts before the first event received at or after t.
func Since(t time.Time) *bridgev1.Start {
	return &bridgev1.Start{At: &bridgev1.Start_Time{Time: timestamppb.New(t)}}
}
