// Telling the bridge's own refusals from errors that may pass.

package waffobridge

import (
	"errors"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// errUnusableConfig comes before any connection, so no retry can cure it.
var errUnusableConfig = errors.New("gRPC refuses the configuration")

// Reason gives the bridge's reason for an error, such as "EXPIRED_CURSOR". It is empty if the error
// did not come from the bridge.
func Reason(err error) string {
	return bridgeInfo(err).GetReason()
}

func bridgeInfo(err error) *errdetails.ErrorInfo {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.Domain == "waffo-bridge" {
			return info
		}
	}
	return nil
}

// incurable trusts no code alone, since a proxy may answer with any of them during a deploy.
func incurable(err error) bool {
	info := bridgeInfo(err)
	if info == nil {
		return errors.Is(err, errUnusableConfig)
	}
	switch status.Code(err) {
	case codes.InvalidArgument, codes.OutOfRange, codes.FailedPrecondition, codes.NotFound,
		codes.Unauthenticated, codes.PermissionDenied:
		return true
	default:
		return info.Reason == "EVENT_DAMAGED"
	}
}

func noSuchEntity(err error) bool {
	return Reason(err) == "NOT_FOUND"
}
