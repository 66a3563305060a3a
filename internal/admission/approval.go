package admission

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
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
func (c *Config) ApprovalRulesFor(r *cluster.Record, request cluster.Request) (rules []string) {
	for _, approval := range c.approvalsFor(r, r, request) {
		rules = append(rules, approval.GetRule())
	}
	return rules
}

// approvalsFor returns the approvals that a request needs. before is nil if there is no cluster yet.
func (c *Config) approvalsFor(before, after *cluster.Record, request cluster.Request) (needed []*slipwayv1.Approval) {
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
		approval := &slipwayv1.Approval{Rule: rule.GetName(), Approvers: rule.GetApprovers()}
		switch outcome := slices.Concat(was, willBe).test(rule.When.Test, request); {
		case outcome == policy.Met:
		case outcome == policy.Failed:
			approval.Reason = "it cannot be evaluated for this cluster"
		// A deleted cluster can come to no more harm, but an abandoned one can be adopted as anything.
		case request.Verb != slipwayv1.OperationMetadata_DELETE && rule.losesReach(was, willBe, request.Actor):
			approval.Reason = "the change takes the cluster out of its reach"
		default:
			continue
		}
		needed = append(needed, approval)
	}
	return needed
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
func (v views) test(test policy.Test, request cluster.Request) (outcome policy.Outcome) {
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
		return slices.ContainsFunc(rule.When.Probes, func(probe policy.Test) bool {
			before := was.test(probe, later)
			return before != policy.Unmet && willBe.test(probe, later) < before
		})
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

// expiresSooner and raisesDriftPolicy report whether the decided change lets Slipway do more unasked.
func (d *decider) expiresSooner() bool {
	was, is := d.oldResource().GetExpireTime(), d.Record.Resource.GetExpireTime()
	return is != nil && (was == nil || is.AsTime().Before(was.AsTime()))
}

func (d *decider) raisesDriftPolicy() bool {
	return d.Record.Resource.GetDriftPolicy() > d.oldResource().GetDriftPolicy()
}

// oldResource returns nil if there was no record.
func (d *decider) oldResource() *slipwayv1.Cluster {
	if d.before == nil {
		return nil
	}
	return d.before.Resource
}

// mustJudgeAfresh reports whether the rules need a fresh read now, as no worker will try them again.
func (d *decider) mustJudgeAfresh() bool {
	return len(d.config.Approvals) > 0 && d.before != nil && (d.expiresSooner() || d.raisesDriftPolicy())
}

// recordsToJudge returns the record before and after the decided change. The first is nil if there is no cluster yet.
func (d *decider) recordsToJudge() (before, after *cluster.Record, err error) {
	if d.is(changev1.Change_ADOPT) { // there was no record, but there is a cluster
		return d.Record, d.Record, nil
	}
	if !d.mustJudgeAfresh() {
		return d.before, d.Record, nil
	}
	gke, err := d.askGKE(GKENeed{Read: new(d.Record.ReadFor(d.Record.Applied, d.now)), Optional: true})
	before, after = new(*d.before), new(*d.Record)
	if gke.Reading != nil {
		if fresh, unreadable := d.before.Observed(*gke.Reading); unreadable == nil {
			before.Live, after.Live = fresh.Live, fresh.Live
		}
	}
	return before, after, err
}

// judge puts into the decided change's plan the approvals that it needs. It answers
// also for what it lets Slipway do later, because Slipway's own operations are never held.
func (d *decider) judge() error {
	before, after, err := d.recordsToJudge()
	if err != nil {
		return err
	}
	op, next := d.Operation, after.Resource
	request := cluster.Request{Verb: op.Verb(), Actor: d.access.Caller, Impact: slipwayv1.Plan_IN_PLACE, Destroys: op.DropsRecord() || d.expiresSooner()}
	if d.raisesDriftPolicy() {
		d.Plan.Repairs = after.Repair(d.now).Proto().GetSteps()
	}
	enforces := d.raisesDriftPolicy() && next.GetDriftPolicy() == slipwayv1.Cluster_ENFORCE
	if enforces {
		request.Impact, request.EvictsPods = slipwayv1.Plan_RECREATE_NODES, true
	}
	op.Request = new(request.With(d.Plan))
	if d.Plan.Approvals = d.config.approvalsFor(before, after, *op.Request); len(d.Plan.GetApprovals()) == 0 {
		return nil
	}
	if d.expiresSooner() {
		d.Plan.Warnings = append(d.Plan.Warnings, warning("ttl", "the cluster will be deleted %v after this takes effect, with no further approval", next.GetTtl().AsDuration()))
	}
	if enforces {
		d.Plan.Warnings = append(d.Plan.Warnings, warning("driftPolicy", "from then on Slipway recreates nodes to repair drift, with no further approval"))
	}
	return nil
}

// describeApprovals completes "It needs".
func describeApprovals(approvals []*slipwayv1.Approval, requester string) string {
	parts := make([]string, len(approvals))
	for i, approval := range approvals {
		others := slices.DeleteFunc(slices.Clone(approval.GetApprovers()), func(member string) bool { return member == requester })
		who := cmp.Or(strings.Join(others, " or "), "a second approver, whom an admin must first add")
		parts[i] = fmt.Sprintf("%s (rule %s)", who, strings.TrimSuffix(approval.GetRule()+": "+approval.GetReason(), ": "))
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

// MayGive reports whether the caller is among those who may give an approval now.
func (c *Config) MayGive(approval *slipwayv1.Approval, caller Actor) bool {
	return isAmong(caller, c.approversFor(approval))
}

// ApprovalRulesOf names the rules that have the caller among their approvers.
func (c *Config) ApprovalRulesOf(caller Actor) []string {
	return Names(slices.DeleteFunc(slices.Clone(c.Approvals), func(rule ApprovalRule) bool { return !isAmong(caller, rule.GetApprovers()) }))
}

// Asks reports whether the caller may give any of the approvals, or could have.
func (c *Config) Asks(approvals []*slipwayv1.Approval, caller Actor) bool {
	return slices.ContainsFunc(approvals, func(a *slipwayv1.Approval) bool { return c.MayGive(a, caller) })
}

// NoteApprovers brings up to date who may give the approvals that an operation waits for.
func (c *Config) NoteApprovers(op *cluster.Operation) {
	if hold := op.Metadata.GetHold(); hold.GetWaitingFor() == slipwayv1.Hold_APPROVAL {
		missing := notGiven(hold.GetApprovals())
		for _, approval := range missing {
			approval.Approvers = c.approversFor(approval)
		}
		op.Metadata.WaitingFor = describeApprovals(missing, op.Metadata.GetActor())
	}
}

func notGiven(approvals []*slipwayv1.Approval) []*slipwayv1.Approval {
	return slices.DeleteFunc(slices.Clone(approvals), func(a *slipwayv1.Approval) bool { return a.GetApprovedBy() != "" })
}
