package consensus

import (
	"context"
	"time"
)

// pause waits for the time to pass or for wake, which may be nil. It reports whether ctx lives on.
func pause(ctx context.Context, wait time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-wake:
	}
	return ctx.Err() == nil
}
