package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/teambition/rrule-go"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/spec"
)

const (
	day = 24 * time.Hour

	// GKE's limits on windows and exclusions.
	shortestWindow  = 4 * time.Hour
	neededTime      = 48 * time.Hour
	rollingPeriod   = 92 * day
	formerPeriod    = 32 * day
	maxExclusions   = 20
	maxFullFreezes  = 3
	longestFreeze   = 90 * day
	firstYear       = 1970
	lastYear        = 2199
	availabilityFor = 2 * 365 * day // how far ahead availability is checked
)

func checkRecurring(c spec.Checker) {
	r := c.Cluster.GetMaintenance().GetRecurring()
	if s, ok := checkSpan(c, r.GetStartTime(), r.GetEndTime()); ok && s.length() < shortestWindow {
		c.At(c.Here().Child("endTime")).Refusef("the window lasts %s: GKE needs at least 4 hours", s.length())
	}
	if _, err := parseRecurrence(r.GetRecurrence(), time.Unix(0, 0)); err != nil {
		c.At(recurrence.Path()).Refusef("%q is not valid (%.200q): write a rule such as FREQ=WEEKLY;BYDAY=SA,SU", r.GetRecurrence(), err)
	}
}

func checkSpan(c spec.Checker, start, end *timestamppb.Timestamp) (span, bool) {
	s := span{start.AsTime(), end.AsTime()}
	hasStart, hasEnd := requireTime(c, "startTime", start), requireTime(c, "endTime", end)
	if hasStart && hasEnd && s.length() <= 0 {
		c.At(c.Here().Child("endTime")).Refusef("it must be after startTime")
	}
	return s, hasStart && hasEnd && s.length() > 0
}

func requireTime(c spec.Checker, name string, t *timestamppb.Timestamp) bool {
	if !plausible(t) {
		c.At(c.Here().Child(name)).Refusef("it is required: write a time between %d and %d, such as 2027-01-02T01:00:00Z", firstYear, lastYear)
	}
	return plausible(t)
}

func plausible(t *timestamppb.Timestamp) bool {
	return t.IsValid() && t.AsTime().Year() >= firstYear && t.AsTime().Year() <= lastYear
}

// checkAvailability checks that the window and the exclusions leave GKE time to work.
func checkAvailability(c spec.Checker) {
	m, now := c.Cluster.GetMaintenance(), c.Now
	freezes := slices.DeleteFunc(slices.Clone(m.GetExclusions()), func(e *exclusion) bool { return !stopsEverything(e) })
	if len(m.GetExclusions()) > maxExclusions || len(freezes) > maxFullFreezes {
		c.At(exclusions.Path()).Refusef("there are %d exclusions, %d of them of scope NO_UPGRADES: GKE takes %d and %d, so remove some",
			len(m.GetExclusions()), len(freezes), maxExclusions, maxFullFreezes)
	}
	if len(freezes) == 0 && m.GetRecurring() == nil { // four hours a day are always enough
		return
	}
	if r := m.GetRecurring(); plausible(r.GetStartTime()) && r.GetStartTime().AsTime().After(now) {
		now = r.GetStartTime().AsTime()
	}
	ahead := span{now, now.Add(availabilityFor)}
	open, ok := windows(m, ahead)
	if !ok {
		return
	}
	for _, e := range freezes {
		open = without(open, span{e.GetStartTime().AsTime(), e.GetEndTime().AsTime()})
	}
	open = slices.DeleteFunc(open, func(s span) bool { return s.length() < shortestWindow })
	if from, short := shortage(open, ahead, rollingPeriod); short {
		c.Refusef("GKE needs 48 hours for maintenance in every 92 days, in blocks of 4 hours or more, and the days from %s have less: widen the window, or shorten the exclusions", from.Format(time.DateOnly))
	} else if from, short := shortage(open, ahead, formerPeriod); short {
		c.Warnf("the 32 days from %s leave under 48 hours for maintenance, which GKE's earlier rule refused", from.Format(time.DateOnly))
	}
}

// NextMaintenance returns the first moment from now on at which GKE may recreate
// nodes: in m's window, if it has one, and outside its exclusions. It looks a
// month ahead, and returns the end of that month if it finds none.
func NextMaintenance(m *slipwayv1.Maintenance, now time.Time) time.Time {
	month := span{now, now.Add(30 * day)}
	open, _ := windows(m, month)
	exclusions := slices.SortedFunc(slices.Values(m.GetExclusions()), func(a, b *exclusion) int {
		return a.GetStartTime().AsTime().Compare(b.GetStartTime().AsTime())
	})
	for _, window := range open {
		at := window.start
		if at.Before(now) {
			at = now
		}
		for _, e := range exclusions {
			if end := endOf(e); !at.Before(e.GetStartTime().AsTime()) && at.Before(end) {
				at = end
			}
		}
		if at.Before(window.end) {
			return at
		}
	}
	return month.end
}

// NextWindow is NextMaintenance for a year ahead. It reports false if m has no window.
func NextWindow(m *slipwayv1.Maintenance, now time.Time) (opens time.Time, ok bool) {
	if m.GetRecurring() == nil && m.GetDailyStartTime() == "" {
		return time.Time{}, false
	}
	opens = now
	for range 12 {
		next := NextMaintenance(m, opens)
		if next.Equal(opens) {
			break
		}
		opens = next
	}
	return opens, true
}

type span struct{ start, end time.Time }

func (s span) length() time.Duration { return s.end.Sub(s.start) }

// windows returns the times of maintenance that overlap a span, merged and in
// order. It reports false if the window is not valid.
func windows(m *slipwayv1.Maintenance, during span) (open []span, ok bool) {
	var first span
	recurrence := "FREQ=DAILY"
	switch r := m.GetRecurring(); {
	case r != nil:
		first, recurrence = span{r.GetStartTime().AsTime(), r.GetEndTime().AsTime()}, r.GetRecurrence()
		ok = plausible(r.GetStartTime()) && plausible(r.GetEndTime()) && first.length() >= shortestWindow
	case m.GetDailyStartTime() != "":
		start, err := time.Parse(time.DateOnly+"15:04", during.start.UTC().Add(-day).Format(time.DateOnly)+m.GetDailyStartTime())
		first, ok = span{start, start.Add(shortestWindow)}, err == nil && start.Year() >= firstYear
	default:
		return []span{during}, true
	}
	rule, err := parseRecurrence(recurrence, first.start)
	if !ok || err != nil {
		return nil, false
	}
	for next := rule.Iterator(); ; {
		shifted, more := next()
		start := shifted.AddDate(-calendarShift, 0, 0)
		end := start.Add(first.length())
		switch last := len(open) - 1; {
		case !more || !start.Before(during.end):
			return open, true
		case !end.After(during.start):
		case last >= 0 && !start.After(open[last].end):
			open[last].end = end
		default:
			open = append(open, span{start, end})
		}
	}
}

// calendarShift bounds the expansion of a rule. The library searches until the
// year 9999 for a date that never comes, such as 30 February; the calendar
// repeats every 400 years, so rules are expanded that much closer to its end.
const calendarShift = 19 * 400

// parseRecurrence returns a rule whose dates are calendarShift years late.
func parseRecurrence(recurrence string, start time.Time) (*rrule.RRule, error) {
	parts := strings.Fields("FREQ INTERVAL COUNT UNTIL WKST BYDAY BYMONTH BYMONTHDAY BYYEARDAY BYWEEKNO BYSETPOS")
	for part := range strings.SplitSeq(recurrence, ";") {
		if key, _, _ := strings.Cut(part, "="); !slices.Contains(parts, key) || !spec.Printable(part) {
			return nil, fmt.Errorf("its parts are %s", strings.Join(parts, ", "))
		}
	}
	options, err := rrule.StrToROption(recurrence)
	switch {
	case err != nil:
		return nil, err
	case options.Freq > rrule.DAILY:
		return nil, errors.New("GKE repeats a window daily at most")
	case options.Interval > 366:
		return nil, errors.New("the interval is too long")
	}
	for _, weekday := range options.Byweekday {
		// The library indexes past its tables for a month's sixth Monday and the like.
		if n := weekday.N(); n < -5 || n > 5 {
			return nil, errors.New("a weekday's number is from -5 to 5")
		}
	}
	options.Bysetpos = distinctPositions(options.Bysetpos, options.Freq)
	options.Dtstart = start.UTC().AddDate(calendarShift, 0, 0)
	if !options.Until.IsZero() {
		options.Until = options.Until.AddDate(calendarShift, 0, 0)
	}
	return rrule.NewRRule(*options)
}

// distinctPositions returns a BYSETPOS that means the same, without its repeats
// and with at most one position past the end of every period. The library tries
// each position in each period, which for hundreds of them takes seconds.
func distinctPositions(positions []int, frequency rrule.Frequency) []int {
	const lastValid = 366
	days := map[rrule.Frequency]int{rrule.DAILY: 1, rrule.WEEKLY: 7, rrule.MONTHLY: 31, rrule.YEARLY: lastValid}[frequency]
	for i, position := range positions {
		if n := max(position, -position); n > days && n <= lastValid {
			positions[i] = lastValid
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}

func without(open []span, closed span) []span {
	var left []span
	for _, s := range open {
		if !s.end.After(closed.start) || !s.start.Before(closed.end) {
			left = append(left, s)
			continue
		}
		if s.start.Before(closed.start) {
			left = append(left, span{s.start, closed.start})
		}
		if s.end.After(closed.end) {
			left = append(left, span{closed.end, s.end})
		}
	}
	return left
}

// shortage returns the start of the first period with too little open time. The
// worst periods begin as a window closes, so only those are tried.
func shortage(open []span, ahead span, period time.Duration) (from time.Time, short bool) {
	// Each window is met a dozen times, and arithmetic on times is slow.
	starts, ends := make([]time.Duration, len(open)), make([]time.Duration, len(open))
	for i, s := range open {
		starts[i], ends[i] = s.start.Sub(ahead.start), s.end.Sub(ahead.start)
	}
	lastStart := ahead.length() - period
	for first, start := 0, time.Duration(0); start <= lastStart; first, start = first+1, ends[first] {
		var total time.Duration
		for i := first; i < len(open) && total < neededTime; i++ {
			total += max(0, min(ends[i], start+period)-max(starts[i], start))
		}
		if total < neededTime {
			return ahead.start.Add(start), true
		}
	}
	return time.Time{}, false
}
