package change

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// A forecaster decides one actor's changes to many records, from their last reads. It reads and inspects
// no cluster, and looks up each location's versions and each team's usage once. It is safe for concurrent use.
type forecaster struct {
	*Door
	actor  admission.Actor
	config *admission.Config

	versions memo[spec.Name, *containerpb.ServerConfig]
	usage    memo[string, store.Usage]
	// needsVersions saves deciding twice, once any change has asked for them.
	needsVersions atomic.Bool
}

func (f *forecaster) decider(ctx context.Context, record *cluster.Record) rollout.Decider {
	return func(change *changev1.Change) (_ admission.Decision, err error) {
		defer recoverTo(&err)
		s := &submission{Door: f.Door, change: change, actor: f.actor, config: f.config, name: record.Name, record: record, facts: newFacts()}
		s.facts.Held, s.facts.Inspected = &admission.HeldCounts{}, &cluster.Inspected{}
		for {
			if s.facts.GKE == nil && f.needsVersions.Load() {
				s.facts.GKE = &admission.GKEFacts{Versions: f.versionsFor(ctx, record.Name)}
			}
			decision, err := admission.Decide(record, change, f.actor, f.config, s.facts, time.Now())
			need, lacksFacts := errors.AsType[*admission.Need](err)
			if !lacksFacts {
				return decision, err
			}
			if err := f.gather(ctx, s, need); err != nil {
				return decision, err
			}
		}
	}
}

func (f *forecaster) gather(ctx context.Context, s *submission, need *admission.Need) error {
	switch {
	case need.GKE != nil:
		f.needsVersions.Store(true)
		return nil
	case need.Usage != "":
		all, err := f.usageOf(ctx, need.Usage)
		s.facts.Usage[need.Usage] = admission.Usage{Clusters: int(all.Clusters) - 1, Nodes: int(all.Nodes) - s.record.MaxNodes()}
		return err
	default:
		return s.gather(ctx, nil, need)
	}
}

// versionsFor returns nil if GKE does not answer.
func (f *forecaster) versionsFor(ctx context.Context, name spec.Name) *containerpb.ServerConfig {
	versions, _ := f.versions.get(spec.Name{Project: name.Project, Location: name.Location}, func() (*containerpb.ServerConfig, error) {
		ctx, cancel := context.WithTimeout(ctx, optionalReadTimeout)
		defer cancel()
		return f.gke.Versions(ctx, name.Project, name.Location)
	})
	return versions
}

func (f *forecaster) usageOf(ctx context.Context, team string) (store.Usage, error) {
	return f.usage.get(team, func() (store.Usage, error) { return f.store.TeamUsage(ctx, team, spec.Name{}) })
}

// A memo looks each key up once, and remembers also an error.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	results map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, lookUp func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.results == nil {
		m.results = map[K]func() (V, error){}
	}
	if m.results[key] == nil {
		m.results[key] = sync.OnceValues(lookUp)
	}
	result := m.results[key]
	m.mu.Unlock()
	return result()
}

// recoverTo, when deferred, turns a panic into an error. Otherwise one stored change would bring down each replica in turn.
func recoverTo(err *error) {
	if panicked := recover(); panicked != nil {
		*err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
	}
}
