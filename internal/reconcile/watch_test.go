package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

// TestWhatTheWatcherAsks waits for a minute, in which GKE ends one operation after 40 seconds.
func TestWhatTheWatcherAsks(t *testing.T) {
	const old = 20 * time.Minute
	for name, c := range map[string]struct {
		waiting int
		// A write arrives every so often, and its operation runs for five seconds.
		arrivals               time.Duration
		listFails, listLacksIt bool
		listTakes              time.Duration

		lists, polls int
		lag          time.Duration
	}{
		"a few are polled":                    {waiting: 3, polls: 3 * 60, lag: time.Second},
		"many are listed":                     {waiting: 100, lists: 60, lag: time.Second},
		"young writes cause no more lists":    {waiting: 100, arrivals: time.Second / 2, lists: 60, polls: 10 * 60, lag: time.Second},
		"what the list lacks is polled":       {waiting: 100, listLacksIt: true, lists: 60, polls: 40, lag: time.Second + watchInterval},
		"also between slow lists":             {waiting: 100, listLacksIt: true, listTakes: 2 * time.Second, lists: 20, polls: 40, lag: 3 * time.Second},
		"a list that fails is tried seldom":   {waiting: 20, listFails: true, lists: 2, polls: 10 * 61, lag: 2 * time.Second},
		"polls are bounded though lists fail": {waiting: 100, listFails: true, lists: 2, polls: 10 * 61, lag: 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			start, l, ends := time.Now(), newWatchlist(), map[string]time.Time{}
			add := func(sent, now, end time.Time) {
				id := fmt.Sprint(len(ends))
				l.byUID[id], ends[id] = &watch{uid: id, operation: "operations/" + id, sent: sent, shown: now, until: now.Add(time.Hour)}, end
			}
			add(start.Add(-old), start, start.Add(40*time.Second))
			for len(ends) < c.waiting {
				add(start.Add(-old), start, start.Add(time.Hour))
			}

			lists, polls, lag := 0, 0, time.Hour
			for passed := watchInterval; passed <= time.Minute; passed += watchInterval {
				now := start.Add(passed)
				if c.arrivals > 0 && passed%c.arrivals == 0 {
					add(now, now, now.Add(5*time.Second))
				}
				q := l.next(now)
				if q == nil {
					continue
				}
				a := answer{done: map[string]bool{}}
				for _, x := range q.single {
					polls, a.done[x.id()] = polls+1, now.After(ends[x.id()])
				}
				if q.list && c.listFails {
					lists, a.listErr = lists+1, errors.New("forbidden")
				} else if q.list {
					lists++
					for id, end := range ends {
						if id != "0" || !c.listLacksIt {
							a.done[id] = now.After(end)
						}
					}
				}
				if q.list {
					passed, now = passed+c.listTakes, now.Add(c.listTakes)
				}
				if slices.Contains(l.note(q, a, now), "0") {
					lag = now.Sub(ends["0"])
				}
			}
			if lists > c.lists || polls > c.polls || lag < 0 || lag > c.lag {
				t.Errorf("%d lists, %d polls and a lag of %v; want at most %d, %d and %v", lists, polls, lag, c.lists, c.polls, c.lag)
			}
		})
	}
}

func TestAWatchEndsWhenItsJobIsDue(t *testing.T) {
	now, l := time.Now(), newWatchlist()
	l.byUID["shop"] = &watch{uid: "shop", sent: now, shown: now, until: now.Add(minWatch)}
	if l.next(now.Add(minWatch-time.Second)) == nil {
		t.Error("it is not asked about before then")
	}
	if q := l.next(now.Add(minWatch)); q != nil || len(l.byUID) > 0 {
		t.Errorf("then the question is %v, and the watches are %v", q, l.byUID)
	}
}
