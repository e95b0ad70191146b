package clock

import (
	"context"
	"time"
)

// Pause sleeps, but no longer than its context lasts.
func Pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
