package rollout

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A Draft is a rollout that is not stored yet. New or Revert begins it, each of its
// candidates is then given to Examine, and Finish makes the waves and the preview.
type Draft struct {
	*Rollout
	Candidates []*Candidate
	Preview    *slipwayv1.RolloutPreview
}

// A Candidate is a cluster that a draft has selected.
type Candidate struct {
	*Target
	// Matches says, wave by wave, whether the cluster matches the filter.
	Matches []bool
	// Team is the one that it has when it is examined.
	Team string
	// BusyIn names the rollout in which it runs or soaks, if any.
	BusyIn string

	proposal Proposal
	// caveat is why it would wait, or be a poor canary.
	caveat    string
	hasWindow bool
	// isUnproven is whether it is not ready, or another rollout has yet to see that it is.
	isUnproven bool
}

// New begins a rollout that has passed Check, over clusters of which only the ids, the names and the classes are known.
func New(uid, name string, asked *slipwayv1.Rollout, candidates []*Candidate, creator cluster.Actor, config *admission.Config, now time.Time) *Draft {
	d := newDraft(uid, name, asked, creator, now)
	d.Candidates = candidates
	for _, class := range config.Classes {
		if asked.GetChange().GetTakeClass() && slices.ContainsFunc(candidates, func(c *Candidate) bool { return c.Class == class.GetName() }) {
			d.Terms.Classes = append(d.Terms.Classes, &changev1.Class{Name: class.GetName(), Spec: class.GetSpec(), Digest: class.Digest})
		}
	}
	return d
}

func newDraft(uid, name string, asked *slipwayv1.Rollout, creator cluster.Actor, now time.Time) *Draft {
	asked = field.ShallowCopy(asked)
	asked.Name, asked.Actor, asked.CreateTime = name, creator.Name, timestamppb.New(now)
	r := &Rollout{UID: uid, Terms: &changev1.RolloutTerms{Rollout: asked}, Creator: creator}
	r.State, r.Waves = slipwayv1.Rollout_RUNNING, make([]WaveProgress, len(asked.GetWaves()))
	for i, wave := range asked.GetWaves() {
		if wave.GetGate() {
			r.Waves[i].Gate = slipwayv1.Wave_CLOSED
		}
	}
	return &Draft{Rollout: r}
}

// Revert begins the rollout that puts back what r has changed, given those of its targets that have an Undo. Each
// stays in its wave, and the waves run last to first, without their gates and soaks.
func (r *Rollout) Revert(uid, name string, request *slipwayv1.RevertRolloutRequest, changed []*Target, creator cluster.Actor, now time.Time) (*Draft, error) {
	if len(changed) == 0 {
		return nil, fault.New(fault.WrongState, "name", "the rollout has changed no cluster, so there is nothing to put back; to stop it, cancel it")
	}
	asked := &slipwayv1.Rollout{
		Reverts: r.Name(), Filter: r.asked().GetFilter(), MaxImpact: request.GetMaxImpact(), MaxFailures: request.GetMaxFailures(),
		AllowPreview: request.GetAllowPreview(), AllowPolicyGap: request.GetAllowPolicyGap(), IgnoreFreeze: request.GetIgnoreFreeze(),
		AcceptFindings: request.GetAcceptFindings(),
	}
	var candidates []*Candidate
	for i, wave := range slices.Backward(r.asked().GetWaves()) {
		before := len(candidates)
		for _, t := range changed {
			if t.Wave == i {
				candidates = append(candidates, &Candidate{Target: &Target{ClusterUID: t.ClusterUID, Cluster: t.Cluster, Wave: len(asked.GetWaves()), Reverts: t.Undo}})
			}
		}
		if len(candidates) > before {
			asked.Waves = append(asked.Waves, &slipwayv1.Wave{
				Name: wave.GetName(), MaxParallel: wave.GetMaxParallel(), InWindow: wave.GetInWindow() && !request.GetIgnoreWindows(),
			})
		}
	}
	d := newDraft(uid, name, asked, creator, now)
	d.Candidates = candidates
	return d, checkMaxFailures(asked.GetMaxFailures()).Err()
}

// Examine works out what the rollout would do to a candidate, and returns the size of its plan. The
// record is the one with its name, or nil. It is safe to examine different candidates at once.
func (d *Draft) Examine(c *Candidate, record *cluster.Record, decide Decider, now time.Time) (planBytes int, err error) {
	c.proposal = d.Propose(c.Target, record, decide)
	if c.proposal.Undecided() {
		return 0, c.proposal.Err
	}
	c.Plan, c.proposal.Change = c.proposal.Plan, nil // the change is worked out again when its turn comes
	if record == nil {
		return 0, nil
	}
	c.Team = record.Resource.GetTeam()
	switch ready := record.Ready(); {
	case c.proposal.Outcome == Skipped:
	case c.BusyIn != "":
		c.caveat, c.isUnproven = "it would wait for "+c.BusyIn+", which is changing it", true
	case ready.GetStatus() == slipwayv1.Condition_FALSE:
		c.caveat, c.isUnproven = "it is not ready, and fails unless it is once it has the change: "+ready.GetMessage(), true
	case c.needsWork() && !c.proposal.obstacle.IsZero():
		c.caveat = "it would wait for " + c.proposal.obstacle.What
	}
	if slices.ContainsFunc(d.asked().GetWaves(), (*slipwayv1.Wave).GetInWindow) {
		_, none := record.WaitForWindow(now)
		c.hasWindow = none == nil
	}
	return proto.Size(c.Plan), nil
}

// needsWork reports whether the candidate counts in its wave: GKE would be changed for it, or may
// be once a refusal is mended, or it has the change and has yet to show that this did no harm.
func (c *Candidate) needsWork() bool {
	return len(c.Plan.GetSteps()) > 0 || c.proposal.Outcome == Failed || c.isUnproven
}

// Grows reports whether the examined candidates of a team would take more of its quota.
func (d *Draft) Grows(team string) bool {
	return slices.ContainsFunc(d.Candidates, func(c *Candidate) bool { return c.Team == team && c.proposal.Growth > 0 })
}

// Finish puts the examined candidates into waves, and makes the preview. spareNodes is
// what is left of each quota, by team. A draft may be stored unless it has a Refusal.
func (d *Draft) Finish(spareNodes map[string]int) error {
	if d.asked().GetReverts() == "" {
		if err := cmp.Or(d.invalidChange().Err(), assign(d.asked().GetWaves(), d.Candidates)); err != nil {
			return err
		}
	}
	slices.SortFunc(d.Candidates, func(a, b *Candidate) int {
		return cmp.Or(cmp.Compare(a.Wave, b.Wave), cmp.Compare(a.Cluster, b.Cluster))
	})
	growth := map[string]int{}
	for _, c := range d.Candidates {
		growth[c.Team] += c.proposal.Growth
		spare, hasQuota := spareNodes[c.Team]
		switch wave := d.wave(c.Wave); {
		case c.proposal.Outcome != Running:
		case wave.GetInWindow() && len(c.Plan.GetSteps()) > 0 && !c.hasWindow:
			c.proposal = Refused(fault.New(fault.InvalidRequest, WavePath(wave).Child("inWindow"), "the cluster has no maintenance window; give it one, or put it in another wave"))
		case hasQuota && c.proposal.Growth > 0 && growth[c.Team] > spare:
			c.proposal = Refused(fault.New(fault.QuotaExceeded, spec.NodePools.Path(),
				"the clusters before it would use up the %d nodes that are left of the quota of %s; narrow the filter, or ask an admin for more", spare, c.Team))
		}
		c.State = Pending
		if outcome := c.proposal.Outcome; outcome == Unchanged && !c.isUnproven || outcome == Skipped {
			c.State, c.Message = outcome, c.proposal.Remark
		}
		d.Waves[c.Wave].Counts[c.State]++
		d.noteApprovals(c.Plan)
	}
	d.Preview = preview(d.Candidates)
	d.note(slipwayv1.ClusterEvent_ROLLOUT_STARTED, d.Creator.Name, d.summary())
	return nil
}

// noteApprovals adds the rules that would hold a plan to those of the rollout.
func (d *Draft) noteApprovals(plan *slipwayv1.Plan) {
	asked := d.asked()
	for _, needed := range plan.GetApprovals() {
		if !slices.ContainsFunc(asked.GetApprovals(), func(listed *slipwayv1.Approval) bool { return listed.GetRule() == needed.GetRule() }) {
			asked.Approvals = append(asked.Approvals, &slipwayv1.Approval{Rule: needed.GetRule(), Approvers: needed.GetApprovers()})
		}
	}
}

func (d *Draft) summary() string {
	switch asked := d.asked(); {
	case asked.GetReverts() != "":
		return "it puts back what " + asked.GetReverts() + " has changed"
	case asked.GetChange().GetTakeClass():
		return "it gives each cluster its class"
	case len(asked.GetChange().GetUpdateMask().GetPaths()) > 0:
		return "it changes " + pathsOf(asked.GetChange().GetUpdateMask().GetPaths()).Summary()
	default:
		return "it changes " + field.Leaves(asked.GetChange().GetSpec()).Summary()
	}
}
