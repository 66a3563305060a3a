package inmemory

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/rollout"
)

// A Fleet runs rollouts over several Slipways that share a configuration. It is not safe for concurrent use.
type Fleet struct {
	Config   *admission.Config
	Clusters []*Slipway
	Rollouts []*Rollout
}

// A Rollout is one as it is stored.
type Rollout struct {
	*rollout.Rollout
	Targets []*rollout.Target
	// Due is when a worker looks at it; zero for never.
	Due time.Time
}

// Add makes a cluster a part of the fleet.
func (f *Fleet) Add(s *Slipway) {
	s.Config, s.idPrefix, f.Clusters = f.Config, s.Name.Cluster+"-", append(f.Clusters, s)
	s.Follow = func(uid string, news rollout.News) error {
		if !news.Matters() {
			return nil
		}
		return f.updateParts(uid, func(parts rollout.Parts) error { return parts.Follow(news, time.Now()) })
	}
}

// Cluster returns the one with the name.
func (f *Fleet) Cluster(name string) *Slipway {
	return f.Clusters[slices.IndexFunc(f.Clusters, func(s *Slipway) bool { return s.Name.String() == name })]
}

// updateParts is store.Tx.UpdateParts.
func (f *Fleet) updateParts(uid string, fn func(rollout.Parts) error) error {
	var (
		parts  rollout.Parts
		commit []func()
	)
	for _, r := range f.Rollouts {
		i := slices.IndexFunc(r.Targets, func(t *rollout.Target) bool {
			return t.ClusterUID == uid && (t.Busy() || t.State == rollout.Pending && !r.Ended())
		})
		if i >= 0 {
			p := rollout.Part{Rollout: r.Clone(), Target: new(*r.Targets[i])}
			parts, commit = append(parts, p), append(commit, func() {
				if !p.Target.Equal(r.Targets[i]) {
					r.Rollout, r.Targets[i], r.Due = p.Rollout, p.Target, time.Now()
				}
			})
		}
	}
	if err := fn(parts); err != nil {
		return err
	}
	for _, save := range commit {
		save()
	}
	return nil
}

func (s *Slipway) decider(ctx context.Context, actor admission.Actor) rollout.Decider {
	return func(change *changev1.Change) (admission.Decision, error) { return s.decide(ctx, change, actor) }
}

// Create finishes a draft, and stores it unless it is refused.
func (f *Fleet) Create(ctx context.Context, draft *rollout.Draft) (*Rollout, error) {
	r := &Rollout{Rollout: draft.Rollout, Due: time.Now()}
	for _, c := range draft.Candidates {
		s := f.Cluster(c.Cluster)
		for _, other := range f.Rollouts {
			if slices.ContainsFunc(other.Targets, func(t *rollout.Target) bool { return t.ClusterUID == c.ClusterUID && t.Busy() }) {
				c.BusyIn = other.Name()
			}
		}
		if _, err := draft.Examine(c, s.Record, s.decider(ctx, draft.Creator), time.Now()); err != nil {
			return nil, err
		}
	}
	if err := draft.Finish(nil); err != nil || draft.Refusal() != nil {
		return nil, cmp.Or(err, draft.Refusal())
	}
	for _, c := range draft.Candidates {
		r.Targets = append(r.Targets, c.Target)
	}
	f.Rollouts = append(f.Rollouts, r)
	return r, nil
}

// Control is change.Door.ControlRollout.
func (r *Rollout) Control(control func(*rollout.Rollout, []*rollout.Target) error) error {
	next, targets := r.Clone(), make([]*rollout.Target, len(r.Targets))
	for i, t := range r.Targets {
		targets[i] = new(*t)
	}
	if err := control(next, targets); err != nil {
		return err
	}
	r.Rollout, r.Targets, r.Due = next, targets, time.Now()
	return nil
}

// Move is change.Door.MoveRollout. It calls goOn between any two transactions, and stops if that returns false.
func (f *Fleet) Move(ctx context.Context, r *Rollout, goOn func() bool) error {
	byDue := slices.SortedStableFunc(slices.Values(r.Targets), func(a, b *rollout.Target) int { return a.Due.Compare(b.Due) })
	seen, agenda := rollout.Next(r.Rollout, byDue, f.Config, time.Now())
	r.Rollout, r.Due = seen, agenda.Due
	var errs []error
	for _, request := range agenda.Submit {
		if goOn() {
			if _, err := f.Cluster(request.Change.GetCluster()).SubmitAs(ctx, request.Change, request.Actor); fault.ReasonOf(err) == "" {
				errs = append(errs, err)
			}
		}
	}
	for _, t := range agenda.Check {
		if goOn() {
			errs = append(errs, f.check(t))
		}
	}
	for _, t := range agenda.Try {
		if agenda.Slots > 0 && goOn() {
			started, err := f.try(ctx, seen, t, goOn)
			if errs = append(errs, err); started {
				agenda.Slots--
			}
		}
	}
	return errors.Join(errs...)
}

// recordOf returns nil if the cluster is gone, even if it has a namesake.
func (s *Slipway) recordOf(uid string) *cluster.Record {
	if s.Record == nil || s.Record.UID() != uid {
		return nil
	}
	return s.Record
}

func (f *Fleet) check(t *rollout.Target) error {
	s := f.Cluster(t.Cluster)
	return f.updateParts(t.ClusterUID, func(parts rollout.Parts) error {
		read, err := parts.Check(s.recordOf(t.ClusterUID), time.Now())
		if read {
			s.Wake()
		}
		return err
	})
}

func (f *Fleet) try(ctx context.Context, r *rollout.Rollout, t *rollout.Target, goOn func() bool) (started bool, err error) {
	s := f.Cluster(t.Cluster)
	record := s.Record
	consider := func(proposal rollout.Proposal) (change *changev1.Change, err error) {
		if !goOn() || s.recordOf(t.ClusterUID) != nil && s.Record != record {
			return nil, nil
		}
		err = f.updateParts(t.ClusterUID, func(parts rollout.Parts) error {
			change = parts.Consider(r.Name(), proposal, record, f.Config, time.Now())
			return nil
		})
		return change, err
	}
	change, err := consider(r.Propose(t, record, s.decider(ctx, r.Creator)))
	if change == nil || !goOn() {
		return false, err
	}
	if _, err = s.SubmitAs(ctx, change, r.Creator); err == nil || rollout.IsOvertaken(err) {
		return err == nil, nil
	}
	_, err = consider(rollout.Refused(err))
	return false, err
}
