package service

import (
	"errors"
	"testing"
	"time"

	"github.com/slipway/slipway/internal/fault"
)

func TestTheThrottlesHintIsGoodAndIdleCallersAreForgotten(t *testing.T) {
	const perMinute = 7
	var limit throttle
	now := time.Now()
	for range perMinute {
		if err := limit.admit("busy", perMinute, now); err != nil {
			t.Fatal(err)
		}
	}
	refusal, ok := errors.AsType[*fault.Error](limit.admit("busy", perMinute, now))
	if !ok || refusal.RetryAfter != 9*time.Second {
		t.Fatalf("got %v, want to wait a seventh of a minute, rounded up", refusal)
	}
	if limit.admit("busy", perMinute, now.Add(8*time.Second)) == nil {
		t.Error("admitted too soon")
	}
	if err := limit.admit("busy", perMinute, now.Add(refusal.RetryAfter)); err != nil {
		t.Errorf("refused after the wait: %v", err)
	}
	if err := limit.admit("other", perMinute, now.Add(time.Hour)); err != nil || len(limit.callers) != 1 {
		t.Errorf("an hour later: %v, with %d callers remembered", err, len(limit.callers))
	}
}
