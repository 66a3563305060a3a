package model

import (
	"strings"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"github.com/teambition/rrule-go"
)

// maxOccurrences bounds the work that one recurrence can cause.
const maxOccurrences = 100_000

type span struct{ start, end time.Time }

func spanOf(w *pb.TimeWindow) span { return span{w.GetStartTime().AsTime(), w.GetEndTime().AsTime()} }

func (s span) length() time.Duration { return s.end.Sub(s.start) }

// covered returns how much of the span lies in the blocks, which are in order.
func (s span) covered(blocks []span) (total time.Duration) {
	for _, block := range blocks {
		if !block.start.Before(s.end) {
			break
		}
		total += max(0, span{later(s.start, block.start), earlier(s.end, block.end)}.length())
	}
	return total
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func subtract(spans, holes []span) []span {
	for _, hole := range holes {
		var rest []span
		for _, s := range spans {
			for _, part := range []span{{s.start, earlier(s.end, hole.start)}, {later(s.start, hole.end), s.end}} {
				if part.length() > 0 {
					rest = append(rest, part)
				}
			}
		}
		spans = rest
	}
	return spans
}

// A schedule is a maintenance window of any kind. Without a rule it is always open.
type schedule struct {
	rule   *rrule.RRule
	start  time.Time
	length time.Duration
}

func scheduleOf(window *pb.MaintenanceWindow, now time.Time) (schedule, error) {
	// Windows that have no first day of their own began long enough ago to be open now.
	longAgo := now.UTC().Truncate(day).Add(-7 * day)
	switch policy := window.GetPolicy().(type) {
	case *pb.MaintenanceWindow_DailyMaintenanceWindow:
		at, _ := time.Parse("15:04", policy.DailyMaintenanceWindow.GetStartTime()) // Checked when it was set.
		return newSchedule("FREQ=DAILY", longAgo.Add(timeOfDay(at.Hour(), at.Minute())), shortestWindow)
	case *pb.MaintenanceWindow_RecurringWindow:
		first := spanOf(policy.RecurringWindow.GetWindow())
		return newSchedule(policy.RecurringWindow.GetRecurrence(), first.start, first.length())
	case *pb.MaintenanceWindow_RecurringMaintenanceWindow:
		w := policy.RecurringMaintenanceWindow
		if date := w.GetDelayUntil(); date != nil {
			longAgo = time.Date(int(date.Year), time.Month(date.Month), int(date.Day), 0, 0, 0, 0, time.UTC)
		}
		at := w.GetWindowStartTime()
		s, err := newSchedule(w.GetRecurrence(), longAgo.Add(timeOfDay(int(at.GetHours()), int(at.GetMinutes()))), w.GetWindowDuration().AsDuration())
		if err == nil && w.GetDelayUntil() == nil && dependsOnFirstDay(s.rule.OrigOptions) {
			err = invented("maint-third-window-type", "Recurrence %q requires delay_until.", w.GetRecurrence())
		}
		return s, err
	}
	return schedule{}, nil
}

func timeOfDay(hour, minute int) time.Duration {
	return time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute
}

func dependsOnFirstDay(rule rrule.ROption) bool {
	return rule.Interval > 1 || rule.Freq != rrule.DAILY && len(rule.Byweekday) == 0
}

func newSchedule(recurrence string, start time.Time, length time.Duration) (schedule, error) {
	if length < shortestWindow {
		return schedule{}, invented("maint-window-shape", "A maintenance window must be at least 4 hours long.")
	}
	option, err := rrule.StrToROption(recurrence)
	if err != nil || !strings.Contains(recurrence, "FREQ=") || option.Freq > rrule.DAILY {
		return schedule{}, invented("maint-window-shape", "Recurrence %q must be an RRULE that repeats no more often than daily.", recurrence)
	}
	option.Dtstart = start.UTC() // maint-utc
	rule, err := rrule.NewRRule(*option)
	if err != nil {
		return schedule{}, invented("maint-window-shape", "Recurrence %q is not valid: %v.", recurrence, err)
	}
	return schedule{rule, start, length}, nil
}

// spans returns the open times that reach past from and begin before until, in order and merged.
func (s schedule) spans(from, until time.Time) (open []span) {
	if s.rule == nil {
		return []span{{from, until}}
	}
	next := s.rule.Iterator()
	for range maxOccurrences {
		start, ok := next()
		if !ok || !start.Before(until) {
			break
		}
		switch end, last := start.Add(s.length), len(open)-1; {
		case !end.After(from):
		case last >= 0 && !start.After(open[last].end):
			open[last].end = end
		default:
			open = append(open, span{start, end})
		}
	}
	return open
}
