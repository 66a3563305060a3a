package admission

import (
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission/policy"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
)

// An ApprovalRule holds changes for a second person.
type ApprovalRule struct {
	*configv1.ApprovalRule
	When policy.Condition
}

// ApprovalRulesFor names the rules that demand approval of a request that the record has already taken in.
func (c *Config) ApprovalRulesFor(r *cluster.Record, request cluster.Request) []string {
	return Names(c.matchingRules(r, r, request))
}

// matchingRules returns the rules that demand approval of a request. before is nil if there is no cluster yet.
func (c *Config) matchingRules(before, after *cluster.Record, request cluster.Request) (matching []ApprovalRule) {
	if len(c.Approvals) == 0 {
		return nil
	}
	var was, willBe views
	var observed *slipwayv1.ClusterSpec
	declared := after.Owned
	if before != nil {
		if declared = field.Combine(declared, before.Resource.GetEffectiveSpec()); before.Live.Cluster != nil {
			observed = settings.All.Observe(before.Live)
		}
		was = viewsOf(before.Resource, observed, declared)
	}
	if request.Verb != slipwayv1.OperationMetadata_DELETE && request.Verb != slipwayv1.OperationMetadata_ABANDON {
		willBe = viewsOf(after.Resource, observed, declared)
		if observed != nil {
			changed := field.Set(request.Fields).Within(field.Set{field.Spec}).Union(nil)
			willBe[1] = asGKEHasIt(after.Resource, field.Overlay(observed, after.Resource.GetEffectiveSpec(), changed))
		}
	}
	for _, rule := range c.Approvals {
		matches := slices.Concat(was, willBe).test(rule.When.Test, request) != policy.Unmet
		// A deleted cluster can come to no more harm, but an abandoned one can be adopted as anything.
		if matches || request.Verb != slipwayv1.OperationMetadata_DELETE && rule.losesReach(was, willBe, request.Actor) {
			matching = append(matching, rule)
		}
	}
	return matching
}

// views is one cluster as rules see it: as it is declared and, if GKE shows it, as GKE has it.
// Either can have a label that the other lacks.
type views []*slipwayv1.Cluster

func viewsOf(resource *slipwayv1.Cluster, observed, declared *slipwayv1.ClusterSpec) views {
	if observed == nil {
		return views{asRequested(resource, nil, declared)}
	}
	return views{asRequested(resource, observed, declared), asGKEHasIt(resource, observed)}
}

// test returns the highest outcome that any view gives.
func (v views) test(test func(*slipwayv1.Cluster, cluster.Request) policy.Outcome, request cluster.Request) (outcome policy.Outcome) {
	for _, view := range v {
		outcome = max(outcome, test(view, request))
	}
	return outcome
}

// losesReach reports whether the rule would hold some later request of the actor's to the
// cluster as it was, and would not, or only by failing, to the cluster as it will be.
func (rule ApprovalRule) losesReach(was, willBe views, actor string) bool {
	return slices.ContainsFunc(laterRequests, func(later cluster.Request) bool {
		later.Actor = actor
		before := was.test(rule.When.TestAnyFields, later)
		return before != policy.Unmet && willBe.test(rule.When.TestAnyFields, later) < before
	})
}

// laterRequests is every kind of request that a cluster can get. No single one is the worst for every rule.
var laterRequests = func() (all []cluster.Request) {
	const inPlace, replace = slipwayv1.Plan_IN_PLACE, slipwayv1.Plan_REPLACE_CLUSTER
	for _, verb := range []slipwayv1.OperationMetadata_Verb{slipwayv1.OperationMetadata_UPDATE, slipwayv1.OperationMetadata_RECONCILE} {
		all = append(all, cluster.Request{Verb: verb, Impact: inPlace})
		for impact := inPlace; impact <= replace; impact++ {
			all = append(all, cluster.Request{Verb: verb, Impact: impact, EvictsPods: true, Destroys: impact == replace})
		}
	}
	return append(all,
		cluster.Request{Verb: slipwayv1.OperationMetadata_UPDATE, Impact: inPlace, Destroys: true}, // a ttl
		cluster.Request{Verb: slipwayv1.OperationMetadata_ABANDON, Impact: inPlace, Destroys: true},
		cluster.Request{Verb: slipwayv1.OperationMetadata_DELETE, Impact: replace, EvictsPods: true, Destroys: true},
	)
}()

// request returns the change that has been decided as the rules see it. That includes
// what it lets Slipway do later, because Slipway's own operations are never held.
func (d *decider) request() cluster.Request {
	var old *slipwayv1.Cluster
	if d.before != nil {
		old = d.before.Resource
	}
	op, next := d.Operation, d.Record.Resource
	request := cluster.Request{Verb: op.Verb(), Actor: d.access.Caller, Destroys: op.DropsRecord()}.With(d.Plan)
	if expiry := next.GetExpireTime(); expiry != nil && (old.GetExpireTime() == nil || expiry.AsTime().Before(old.GetExpireTime().AsTime())) {
		request.Destroys = true
	}
	if next.GetDriftPolicy() <= old.GetDriftPolicy() {
		return request
	}
	if next.GetDriftPolicy() == slipwayv1.Cluster_ENFORCE {
		request.Impact, request.EvictsPods = max(request.Impact, slipwayv1.Plan_RECREATE_NODES), true
	}
	return request.With(d.Record.Repair(d.now).Proto())
}

// judge returns the approvals that the decided change needs, and has its plan tell of them.
func (d *decider) judge() (needed []*slipwayv1.Approval) {
	d.Operation.Request = new(d.request())
	before := d.before
	if d.Operation.Verb() == slipwayv1.OperationMetadata_ADOPT { // there is no record yet, but there is a cluster
		before = d.Record
	}
	for _, rule := range d.config.matchingRules(before, d.Record, *d.Operation.Request) {
		needed = append(needed, &slipwayv1.Approval{Rule: rule.GetName(), Approvers: rule.GetApprovers()})
	}
	if d.Plan.Approvals = needed; len(needed) > 0 {
		d.Plan.Warnings = append(d.Plan.Warnings, warning("", "it needs %s", describeApprovals(needed)))
	}
	return needed
}

func describeApprovals(approvals []*slipwayv1.Approval) string {
	parts := make([]string, len(approvals))
	for i, approval := range approvals {
		parts[i] = fmt.Sprintf("%s (rule %s)", strings.Join(approval.GetApprovers(), " or "), approval.GetRule())
	}
	return "approval by " + strings.Join(parts, ", and by ")
}

// approversFor returns who may give an approval now. If its rule has been removed or renamed, that is who could
// then: dropping the demand instead would let a replica with an older configuration release the change.
func (c *Config) approversFor(approval *slipwayv1.Approval) []string {
	if rule, ok := find(c.Approvals, approval.GetRule()); ok {
		return rule.GetApprovers()
	}
	return approval.GetApprovers()
}

// ApprovalRulesOf names the rules that have the caller among their approvers.
func (c *Config) ApprovalRulesOf(caller Actor) []string {
	return Names(slices.DeleteFunc(slices.Clone(c.Approvals), func(rule ApprovalRule) bool { return !isAmong(caller, rule.GetApprovers()) }))
}

// Asks reports whether the caller is among those whose approval an operation needs, or needed.
func (c *Config) Asks(op *cluster.Operation, caller Actor) bool {
	return slices.ContainsFunc(op.Metadata.GetHold().GetApprovals(), func(a *slipwayv1.Approval) bool { return isAmong(caller, c.approversFor(a)) })
}

// NoteApprovers brings up to date who may give the approvals that an operation waits for.
func (c *Config) NoteApprovers(op *cluster.Operation) {
	if hold := op.Metadata.GetHold(); hold.GetWaitingFor() == slipwayv1.Hold_APPROVAL {
		missing := missingApprovals(hold)
		for _, approval := range missing {
			approval.Approvers = c.approversFor(approval)
		}
		op.Metadata.WaitingFor = describeApprovals(missing)
	}
}

func missingApprovals(hold *slipwayv1.Hold) []*slipwayv1.Approval {
	return slices.DeleteFunc(slices.Clone(hold.GetApprovals()), func(a *slipwayv1.Approval) bool { return a.GetApprovedBy() != "" })
}
