package service

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/slipway/slipway/internal/fault"
)

// DefaultRequestsPerMinute is three requests for each of 10,000 files applied at once.
const DefaultRequestsPerMinute = 30_000

// A throttle keeps one caller's runaway loop from taking the server from the
// others. A caller may spend a minute's requests at once.
type throttle struct {
	mu      sync.Mutex
	callers map[string]*rate.Limiter
	tidied  time.Time
}

// admit counts a request, or says when to send it again. A limit of zero is none.
func (t *throttle) admit(caller string, perMinute int, now time.Time) error {
	if perMinute == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.callers == nil {
		t.callers = map[string]*rate.Limiter{}
	}
	if now.Sub(t.tidied) > time.Minute { // a full allowance is as good as none
		maps.DeleteFunc(t.callers, func(_ string, l *rate.Limiter) bool { return l.TokensAt(now) >= float64(l.Burst()) })
		t.tidied = now
	}
	allowance := t.callers[caller]
	if allowance == nil {
		allowance = rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
		t.callers[caller] = allowance
	}
	if allowance.AllowN(now, 1) {
		return nil
	}
	next := time.Duration((1 - allowance.TokensAt(now)) / float64(allowance.Limit()) * float64(time.Second))
	wait := next.Truncate(time.Second) + time.Second
	refusal := &fault.Error{RetryAfter: wait}
	refusal.Violations.Addf(fault.QuotaExceeded, "", "%s has sent more than %d requests in a minute, which is the limit; try again in %v", caller, perMinute, wait)
	return refusal
}
