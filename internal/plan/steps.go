package plan

import (
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A draft is a step whose place in the plan is still open.
type draft struct {
	Step
	fields field.Set // what it works on
	after  field.Set // it comes after the drafts that work on these
	behind *draft    // and after this one
}

// as tells the step from others of the same setting.
func (d *draft) as(qualifier, description string) *draft {
	d.Key += ":" + qualifier
	d.Description = description
	return d
}

func (p *planner) draft(step Step, fields ...field.Path) *draft {
	d := &draft{Step: step, fields: fields}
	p.drafts = append(p.drafts, d)
	return d
}

// An edit is the work of one setting on one subject.
type edit[S, G proto.Message] struct {
	*subject[S, G]
	traits
	key         string
	differences []difference
	last        *draft
}

func (s *subject[S, G]) addSteps(settings []setting[S, G]) {
	for _, set := range settings {
		differences := s.toChange[set.fields[0]]
		if len(differences) == 0 && set.upkeep == nil {
			continue
		}
		e := &edit[S, G]{subject: s, traits: set.traits, key: string(s.at.Child(set.fields[0])), differences: differences}
		if len(e.differences) > 0 {
			set.change(e)
			if set.caution != "" {
				s.warn(e.differences[0].field, "%s", set.caution)
			}
		}
		if set.upkeep != nil && set.legible(s.gke) {
			set.upkeep(e)
		}
	}
}

// changes reports whether any of the fields is among the edit's differences.
func (e *edit[S, G]) changes(fields ...string) bool {
	return slices.ContainsFunc(children(e.at, fields), fieldsOf(e.differences).Overlaps)
}

// add adds a step that makes all of the edit's changes, after any added before.
func (e *edit[S, G]) add(request proto.Message) *draft {
	d := e.draft(Step{
		Key: e.key, Description: e.describe(), Changes: changesOf(e.differences),
		Impact: e.stepImpact(), Pool: e.pool, Request: e.address(e.pool, request),
	}, fieldsOf(e.differences)...)
	d.after, d.behind, e.last = slices.Clone(e.after), e.last, d
	if e.deferred {
		d.PendingEffect = "GKE recreates every node to " + choose(e.turns("false"), "turn off ", "turn on ") + e.title + ", in the maintenance window if there is one"
	}
	if e.pool != "" && d.Impact >= recreateNodes {
		d.after = append(d.after, e.at.Child("upgradeSettings"))
	}
	return d
}

// turns reports whether the edit is of one switch, to the given position.
func (e *edit[S, G]) turns(to string) bool {
	return len(e.differences) == 1 && e.differences[0].to == to && e.key == string(e.differences[0].field)
}

func (e *edit[S, G]) describe() string {
	verb := "Change "
	if e.turns("true") {
		verb = "Turn on "
	} else if e.turns("false") {
		verb = "Turn off "
	}
	if e.pool != "" {
		return verb + e.title + " in pool " + e.pool
	}
	return verb + e.title
}

// address completes a request with the name of the cluster or pool, and with the
// etag that stops it from overwriting a change made since our read.
func (p *planner) address(pool string, request proto.Message) Request {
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

// orderDependencies turns a switch on before those that need it, and off after them.
func (p *planner) orderDependencies() {
	for _, dependency := range spec.Dependencies() {
		first, second := dependency.Needs, dependency.Field
		if !get[bool](p.cluster.target, relative(dependency.Needs)) {
			first, second = second, first
		}
		for _, d := range p.drafts {
			if d.fields.Overlaps(second) {
				d.after = append(d.after, first)
			}
		}
	}
}

// finish puts the drafts in order: as they were added, but each after those it needs.
func (p *planner) finish() Plan {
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
	return p.plan
}

// prerequisites returns, for each draft, the positions of those that it comes after, in order.
func prerequisites(drafts []*draft) [][]int {
	position := make(map[*draft]int, len(drafts))
	workingOn := map[field.Path][]int{} // only for the paths that some draft comes after
	for i, d := range drafts {
		position[d] = i
		for _, path := range d.after {
			workingOn[path] = nil
		}
	}
	for i, d := range drafts {
		for _, path := range d.fields {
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
		if d.behind != nil {
			earlier = append(earlier, position[d.behind])
		}
		for _, path := range d.after {
			earlier = append(earlier, workingOn[path]...)
		}
		slices.Sort(earlier)
		needs[i] = slices.DeleteFunc(slices.Compact(earlier), func(j int) bool { return j == i })
	}
	return needs
}
