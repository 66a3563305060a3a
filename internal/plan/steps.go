package plan

import (
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A Draft is a step whose place in the plan is still open.
type Draft struct {
	Step
	WorksOn field.Set
	Follows field.Set // it comes after the drafts that work on these
	Behind  *Draft    // and after this one
}

// As tells the step from others of the same setting.
func (d *Draft) As(qualifier, description string) *Draft {
	d.Key += ":" + qualifier
	d.Description = description
	return d
}

// Draft adds a step that works on the fields.
func (p *Planner) Draft(step Step, fields ...field.Path) *Draft {
	d := &Draft{Step: step, WorksOn: fields}
	p.drafts = append(p.drafts, d)
	return d
}

// Drafts returns the steps so far, in the order that they were added.
func (p *Planner) Drafts() []*Draft { return p.drafts }

// An Edit is the work of one setting on one subject.
type Edit[S, G proto.Message] struct {
	*Subject[S, G]
	// Last is the step that the next one comes behind, or nil.
	Last *Draft

	setting     *Setting[S, G]
	differences []difference
}

func (s *Subject[S, G]) addSteps(settings []*Setting[S, G]) {
	for _, set := range settings {
		differences := s.toChange[set]
		if len(differences) == 0 && set.Upkeep == nil {
			continue
		}
		e := &Edit[S, G]{Subject: s, setting: set, differences: differences}
		if len(differences) > 0 {
			set.Change(e)
			if set.Caution != "" {
				s.Warnf(differences[0].field, "%s", set.Caution)
			}
		}
		if set.Upkeep != nil && set.legible(s.GKE) {
			set.Upkeep(e)
		}
	}
}

// Changed returns the paths of the edit's differences.
func (e *Edit[S, G]) Changed() field.Set { return fieldsOf(e.differences) }

// Touches reports whether the field is among the edit's differences.
func (e *Edit[S, G]) Touches(f *spec.Field) bool { return e.Changed().Overlaps(e.Path(f)) }

// Add adds a step that makes all of the edit's changes, after any added before.
// The request is a ClusterUpdate or any request, and need not name the cluster or pool.
func (e *Edit[S, G]) Add(request proto.Message) *Draft {
	set := e.setting
	d := e.Draft(Step{
		Key: string(e.Path(set.Fields[0])), Description: e.describe(), Changes: changesOf(e.differences),
		Impact: set.stepImpact(), Pool: e.Pool, Request: e.Address(e.Pool, request),
	}, e.Changed()...)
	d.Follows, d.Behind, e.Last = spec.Paths(e.Pool, set.After...), e.Last, d
	if set.Deferred {
		verb := "turn on "
		if e.turns("false") {
			verb = "turn off "
		}
		d.PendingEffect = "GKE recreates every node to " + verb + set.Title + ", in the maintenance window if there is one"
	}
	return d
}

// AddFor adds a step that makes only the changes inside a path, and depends on no other of the edit's.
func (e *Edit[S, G]) AddFor(at field.Path, request proto.Message) *Draft {
	part := Edit[S, G]{Subject: e.Subject, setting: e.setting, differences: inside(e.differences, at)}
	d := part.Add(request)
	d.Key = string(at)
	return d
}

// turns reports whether the edit is of one switch, to the given position.
func (e *Edit[S, G]) turns(to string) bool {
	return len(e.differences) == 1 && e.differences[0].to == to && e.Path(e.setting.Fields[0]) == e.differences[0].field
}

func (e *Edit[S, G]) describe() string {
	verb := "Change "
	if e.turns("true") {
		verb = "Turn on "
	} else if e.turns("false") {
		verb = "Turn off "
	}
	if e.Pool != "" {
		return verb + e.setting.Title + " in pool " + e.Pool
	}
	return verb + e.setting.Title
}

// Address completes a request with the name of the cluster or pool, and with the
// etag that stops it from overwriting a change made since our read.
func (p *Planner) Address(pool string, request proto.Message) Request {
	name := p.Name.String()
	if pool != "" {
		name += "/nodePools/" + pool
	}
	switch r := request.(type) {
	case nil:
		return Request{}
	case *containerpb.ClusterUpdate:
		r.Etag = p.Live.Cluster.GetEtag()
		request = &containerpb.UpdateClusterRequest{Update: r}
	case *containerpb.UpdateNodePoolRequest:
		r.Etag = p.livePools[pool].GetEtag()
	}
	m := request.ProtoReflect()
	m.Set(m.Descriptor().Fields().ByName("name"), protoreflect.ValueOfString(name))
	return Request{GKE: request}
}

// orderNeeds brings about what a cluster's field needs before that field, and ends it after.
func (p *Planner) orderNeeds() {
	if len(p.drafts) < 2 {
		return
	}
	for _, rule := range p.Catalog.Rules() {
		for _, need := range rule.Needs {
			if rule.Field.InPool() {
				continue
			}
			first, second := need.Field.Path(), rule.Field.Path()
			if !need.Holds(p.Cluster.Target) {
				first, second = second, first
			}
			for _, d := range p.drafts {
				if d.Pool == "" && d.WorksOn.Overlaps(second) {
					d.Follows = append(d.Follows, first)
				}
			}
		}
	}
}

func (p *Planner) orderRecreations() {
	governing := where(p.Catalog.pool, func(set *PoolSetting) bool { return set.GovernsRecreation })
	for _, d := range p.drafts {
		if d.Pool != "" && d.Impact == recreateNodes {
			d.Follows = append(d.Follows, fieldsWhere(governing, d.Pool, func(set *PoolSetting) []*spec.Field { return set.Fields })...)
		}
	}
}

// finish puts the drafts in order: as they were added, but each after those it needs.
func (p *Planner) finish() Plan {
	needs := prerequisites(p.drafts)
	placed := make([]bool, len(p.drafts))
	var place func(int)
	place = func(i int) {
		if placed[i] {
			return
		}
		placed[i] = true
		d := p.drafts[i]
		for _, j := range needs[i] {
			place(j)
			d.After = append(d.After, p.drafts[j].Key)
		}
		p.plan.Steps = append(p.plan.Steps, d.Step)
	}
	for i := range p.drafts {
		place(i)
	}
	p.plan.Warnings = firstOfEach(p.plan.Warnings, func(w *slipwayv1.Warning) [2]string { return [2]string{w.GetField(), w.GetMessage()} })
	p.plan.Refusals = firstOfEach(p.plan.Refusals, func(v fault.Violation) fault.Violation { return v })
	return p.plan
}

// prerequisites returns, for each draft, the positions of those that it comes after, in order.
func prerequisites(drafts []*Draft) [][]int {
	position := make(map[*Draft]int, len(drafts))
	workingOn := map[field.Path][]int{} // only for the paths that some draft comes after
	for i, d := range drafts {
		position[d] = i
		for _, path := range d.Follows {
			workingOn[path] = nil
		}
	}
	for i, d := range drafts {
		for _, path := range d.WorksOn {
			for outer := range path.Lineage() {
				if others, awaited := workingOn[outer]; awaited && (len(others) == 0 || others[len(others)-1] != i) {
					workingOn[outer] = append(others, i)
				}
			}
		}
	}
	needs := make([][]int, len(drafts))
	for i, d := range drafts {
		var earlier []int
		if d.Behind != nil {
			earlier = append(earlier, position[d.Behind])
		}
		for _, path := range d.Follows {
			earlier = append(earlier, workingOn[path]...)
		}
		slices.Sort(earlier)
		needs[i] = slices.DeleteFunc(slices.Compact(earlier), func(j int) bool { return j == i })
	}
	return needs
}
