package explore

import (
	"maps"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	v1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/reconcile"
)

// The checker judges by what was asked, what callers can see of records and operations,
// and the simulator's own state. Beyond that it learns only which operation a write is
// for, and which moves were made.
type checker struct {
	requests []*request
	byID     map[string]*request

	// surprises counts the changes in GKE that are not ours. A pass cannot answer
	// for one that comes between its read and its write.
	surprises int
	// deceived is whether GKE has ever denied a cluster in both a read and a list,
	// which nobody could see through.
	deceived bool
	// quotaVoid is whether someone else has added nodes.
	quotaVoid bool

	pausedUntil time.Time
	// By GKE's id: the clusters that are someone else's, and those that callers were told are ready.
	foreign, shownRunning map[string]bool
	// replaced is the cluster that a replacement deleted, until another is verified.
	replaced *pb.Cluster
	// owedSuccessor is the operation that deleted it, until there is a good reason to have none.
	owedSuccessor string
	approvals
}

func newChecker() checker {
	return checker{byID: map[string]*request{}, foreign: map[string]bool{}, shownRunning: map[string]bool{}, approvals: approvals{held: map[string]*hold{}}}
}

// A request is what one operation was asked to do, and what it has done.
type request struct {
	id      string
	verb    v1.OperationMetadata_Verb
	consent *changev1.Consent
	wants   facts
	// repeats is those of them that the spec had already.
	repeats map[string]bool
	// plan is what its caller was shown.
	plan *v1.Plan
	// protects is the ids of the clusters that deletion protection guarded when it was accepted.
	protects map[string]bool

	// successors is the spec's pools that replace another, by the name of that one.
	successors map[string]successor

	// metTheRule is whether the approval rule was there when it was accepted.
	metTheRule bool
	// begunUnguarded is whether it tried a write, to any effect or none, on a cluster that the rule was not about.
	begunUnguarded bool
	// wasHeld is whether it was, and inWindow whether it has yet to begin in the window.
	wasHeld, inWindow bool

	cancelled, steppedAside, wrote, ended bool
	// overtaken is the facts that others have changed since it was accepted.
	overtaken map[string]bool
	created   string // the id of the cluster that it made
	disrupted []string
	// leftUnenforced is the id of the cluster whose Calico it turned off, to migrate.
	leftUnenforced string
}

func (r *request) removes() bool {
	return r.verb == v1.OperationMetadata_DELETE || r.verb == v1.OperationMetadata_ABANDON
}

func (w *world) noteOutside(keys ...string) {
	w.surprises, w.lastRead = w.surprises+1, nil
	w.overtake(keys...)
}

func (w *world) overtake(keys ...string) {
	for _, r := range w.requests {
		for _, key := range keys {
			r.overtaken[key] = true
		}
	}
}

func (w *world) deceive() { w.deceived, w.quotaVoid = true, true }

// noteRequest takes down an accepted change. before is the record that it met, or nil.
func (w *world) noteRequest(change *changev1.Change, before *cluster.Record, decision admission.Decision) {
	op := decision.Operation
	if w.byID[op.ID] != nil { // a delete that was asked for again
		return
	}
	r := &request{id: op.ID, verb: op.Verb(), consent: change.GetConsent(), plan: decision.Plan, wants: wanted(change.GetPatch().GetSpec()), ended: op.Done(), overtaken: map[string]bool{}}
	r.metTheRule, r.wasHeld, r.inWindow = w.guardedEnv != "", op.WasHeld(), change.GetInWindow()
	w.checkAcceptedAlone(r, before)
	now := wanted(w.Record.Resource.GetSpec())
	switch {
	case r.verb == v1.OperationMetadata_RECONCILE:
		r.wants = now
	case r.verb == v1.OperationMetadata_ADOPT:
		delete(w.foreign, w.inGKE().GetId())
		w.quotaVoid = true // its pools may not be as its spec says
	case before != nil:
		was := wanted(before.Resource.GetSpec())
		r.repeats = map[string]bool{}
		for key, value := range r.wants {
			r.repeats[key] = was[key] == value
		}
		for _, pool := range []string{"a", "b"} {
			if was[pool] != "" && now[pool] == "" {
				r.wants[pool] = absent
			}
		}
		// A mask that unsets a field of a pool does not add that pool.
		maps.DeleteFunc(r.wants, func(key, value string) bool { return value == there && now[key] == "" })
	}
	w.noteSuccessors(r, before)
	if before == nil {
		w.pausedUntil, w.replaced = time.Time{}, nil
	} else if before.Resource.GetDeletionProtection() {
		r.protects = maps.Clone(w.shownRunning)
		for _, earlier := range w.requests {
			if live := w.inGKE(); earlier.ended && earlier.created == live.GetId() && w.hasRun(live, "", w.sim.Operations()) {
				r.protects[earlier.created] = true
			}
		}
	}
	w.overtake(slices.Collect(maps.Keys(r.wants))...)
	w.requests, w.byID[op.ID] = append(w.requests, r), r
}

func (w *world) noteControl(change *changev1.Change) {
	switch change.GetVerb() {
	case changev1.Change_PAUSE:
		w.pausedUntil = time.Now().Add(change.GetDuration().AsDuration())
	case changev1.Change_RESUME:
		w.pausedUntil = time.Time{}
	default:
		w.byID[change.GetOperationId()].cancelled = true
	}
}

// requestOf returns the request of an operation. One of Slipway's own has the consent of the drift policy.
func (w *world) requestOf(op *cluster.Operation) *request {
	if w.byID[op.ID] == nil {
		r := &request{id: strings.ToLower("Slipway's own " + op.Verb().String()), verb: op.Verb(), consent: &changev1.Consent{}, overtaken: map[string]bool{}}
		if w.Record != nil && w.Record.Resource.GetDriftPolicy() == v1.Cluster_ENFORCE {
			r.consent.MaxImpact = v1.Plan_RECREATE_NODES
		}
		w.requests, w.byID[op.ID] = append(w.requests, r), r
	}
	return w.byID[op.ID]
}

// checkCommit judges what a pass has stored.
func (k *worker) checkCommit(c reconcile.Commit) {
	for _, op := range slices.Concat(c.Ended, c.Record.Queue) {
		k.requestOf(op)
	}
	for _, move := range c.Moves {
		made := move.From + " to " + move.To
		if k.moves = append(k.moves, made); !slices.Contains(tableMoves, made) {
			k.fail("the tables have no move from %s", made)
		}
		if move.To == string(cluster.Aside) {
			k.byID[move.OperationID].steppedAside = true
		}
	}
	if status := c.Record.Status; holds(status, "Ready") {
		k.shownRunning[status.GetGkeId()] = true
	}
	if _, writes := c.Effect.(cluster.Write); writes {
		k.intent, k.guarded = k.requestOf(c.Record.Current()), k.isGuarded(c.Record)
		if !k.guarded && !k.isLabelled(k.inGKE()) {
			k.intent.begunUnguarded = true
		}
		k.checkInWindow(k.intent)
		if time.Now().Before(k.pausedUntil) {
			k.fail("%s writes during a pause", k.intent.id)
		}
		if k.intent.cancelled {
			k.fail("%s writes after it was cancelled", k.intent.id)
		}
	}
	for _, op := range c.Ended {
		k.checkEnd(k.requestOf(op), op)
	}
	for _, op := range c.Ended {
		k.checkNothingBuildsOn(k.requestOf(op), op)
	}
	if c.Record.State() == v1.Cluster_MISSING && c.Before.State() != v1.Cluster_MISSING && k.sawItAll() && k.isOurs(k.inGKE()) {
		k.fail("the cluster is shown as MISSING, and is there")
	}
}

func holds(status *v1.ClusterStatus, kind string) bool {
	return slices.ContainsFunc(status.GetConditions(), func(c *v1.Condition) bool { return c.GetType() == kind && c.GetStatus() == v1.Condition_TRUE })
}

// sawItAll reports whether GKE has told the pass the truth, and has not changed under it.
func (k *worker) sawItAll() bool { return k.surprises == k.checker.surprises && !k.deceived }

func (w *world) isOurs(c *pb.Cluster) bool { return c != nil && !w.foreign[c.GetId()] }

// checkEnd judges what an operation's caller is told.
func (k *worker) checkEnd(r *request, op *cluster.Operation) {
	r.ended = true
	k.checkPoliciesAreEnforced(r, op)
	if op.Error != nil {
		k.tell("  %s fails: %.110s", r.id, strings.ReplaceAll(op.Error.GetMessage(), "\n", " "))
		if gaveUp := codes.Code(op.Error.GetCode()) == codes.Canceled || strings.Contains(op.Error.GetMessage(), "refused to show"); !gaveUp || r.removes() && !r.cancelled {
			k.owedSuccessor = "" // GKE would not have it
		}
		return
	}
	k.tell("  %s succeeds", r.id)
	live := k.inGKE()
	switch {
	case r.verb == v1.OperationMetadata_DELETE:
		k.owedSuccessor = ""
		if k.isOurs(live) && k.sawItAll() {
			k.fail("%s dropped the record, and the cluster is still there", r.id)
		}
		fallthrough
	case r.removes():
		k.foreign[live.GetId()] = true
	case k.surprises != k.checker.surprises:
		k.replaced = nil
	case live.GetStatus() != pb.Cluster_RUNNING && !k.lagging:
		k.fail("%s succeeded, and the cluster is %s", r.id, live.GetStatus())
	default:
		k.replaced = nil
		excused := func(key string) bool { return k.isOthersNow(r, key) || r.repeats[key] && sizeUnread(op, key) }
		if unmet := r.wants.unmet(k.shown(live), excused); unmet != "" {
			k.fail("%s succeeded, and %s", r.id, unmet)
		}
	}
	k.checkQuota()
}

// checkNothingBuildsOn checks that a request that has failed took the updates behind it along.
func (w *world) checkNothingBuildsOn(r *request, op *cluster.Operation) {
	// A request that comes after a cancel may find the cancelled operation, and those behind it, ended or not.
	if op.Error == nil || r.plan == nil || r.steppedAside || r.cancelled || strings.Contains(op.Error.GetMessage(), "queued behind") {
		return
	}
	for _, later := range w.requests[slices.Index(w.requests, r):] {
		if !later.ended && later.plan != nil && !later.steppedAside && !later.cancelled && !later.removes() {
			w.fail("%s goes on, though it was queued behind %s", later.id, r.id)
		}
	}
}

// sizeUnread reports whether the key is a pool's size, and the caller was told that it could not
// be read. The manual says that this fails only a request that changes the pool, or a reconcile.
func sizeUnread(op *cluster.Operation, key string) bool {
	pool, isSize := strings.CutSuffix(key, ".size")
	return isSize && slices.ContainsFunc(op.Metadata.GetWarnings(), func(w *v1.Warning) bool { return w.GetField() == "spec.nodePools["+pool+"].nodeCount" })
}

// isOthersNow reports whether a request has stopped answering for a fact: an earlier one that is
// still open awaits it, or the request gave it up when it stepped aside.
func (w *world) isOthersNow(r *request, key string) bool {
	pool, _, _ := strings.Cut(key, ".")
	ahead := w.requests[:slices.Index(w.requests, r)]
	return r.steppedAside && (r.overtaken[key] || r.overtaken[pool]) || slices.ContainsFunc(ahead, func(earlier *request) bool {
		return !earlier.ended && (earlier.wants[key] == r.wants[key] || earlier.verb == v1.OperationMetadata_CORRECT)
	}) && r.bringsMoreThan(key)
}

// bringsMoreThan reports whether a request had another purpose than to repeat one fact.
func (r *request) bringsMoreThan(key string) bool {
	return r.verb == v1.OperationMetadata_RECONCILE || r.wrote || len(r.plan.GetSteps()) > 0 || len(r.plan.GetRecordChanges()) > 0 ||
		slices.ContainsFunc(r.wants.differences(nil), func(other string) bool { return other != key && !r.repeats[other] })
}

// checkWrite judges a write that GKE has accepted. The last of ops is its operation.
func (w *world) checkWrite(k *worker, r *request, sent proto.Message, before *pb.Cluster, ops []gkesim.Operation) {
	op, earlier := ops[len(ops)-1], ops[:len(ops)-1]
	isFirst := !r.wrote
	r.wrote = true
	if create, ok := sent.(*pb.CreateClusterRequest); ok {
		r.created, w.owedSuccessor = op.ClusterID, ""
		if w.replaced.GetResourceLabels()[theirLabel] != "" && create.GetCluster().GetResourceLabels()[theirLabel] == "" {
			w.fail("%s creates a successor without the label that the old cluster had", r.id)
		}
		if w.Record == nil {
			w.fail("%s creates a cluster that has no record", r.id)
		}
		return
	}
	if policy, ok := sent.(*pb.SetNetworkPolicyRequest); ok {
		w.noteCalico(r, policy, before)
	}
	impact := w.impactOf(op, before, earlier)
	if raced := k.surprises != w.surprises; raced {
		if impact > v1.Plan_IN_PLACE {
			r.disrupted = append(r.disrupted, "")
		}
		return // GKE has no conditional write, so nothing could have told the worker
	}
	w.checkHeldWrite(k, r, impact, isFirst, before)
	what := op.Type.String() + " " + op.Pool
	if update, ok := sent.(*pb.UpdateNodePoolRequest); !ok || update.GetMachineType() == "" {
		what = "" // only this can be told from a different disruption of the same type
	}
	switch {
	case w.foreign[op.ClusterID]:
		w.fail("%s writes to someone else's cluster", r.id)
	case impact == v1.Plan_REPLACE_CLUSTER && r.protects[op.ClusterID]:
		w.fail("%s deletes a protected cluster", r.id)
	case impact == v1.Plan_IN_PLACE || r.verb == v1.OperationMetadata_DELETE || r.created == op.ClusterID:
		return
	case impact > r.consent.GetMaxImpact():
		w.fail("%s has the impact %s, without consent", r.id, impact)
	case r.plan != nil && impact > r.plan.GetImpact() && (impact == v1.Plan_REPLACE_CLUSTER || isFirst && r.consent.GetPlanDigest() != ""):
		w.fail("%s has the impact %s, and its plan showed %s", r.id, impact, r.plan.GetImpact())
	case impact == v1.Plan_DELETE_NODE_POOL && w.missingSuccessor(r, before) != "":
		w.fail("%s deletes pool %s, though GKE lacks pool %s", r.id, op.Pool, w.missingSuccessor(r, before))
	case impact == v1.Plan_DELETE_NODE_POOL && w.earlyHandOver(r, op.Pool, before) != "":
		w.fail("%s deletes pool %s, though %s", r.id, op.Pool, w.earlyHandOver(r, op.Pool, before))
	case frozen(before) && !r.consent.GetIgnoreFreeze() && len(r.disrupted) == 0:
		w.fail("%s begins to disrupt in a freeze", r.id)
	case what != "" && slices.Contains(r.disrupted, what):
		w.fail("%s recreates the nodes of pool %s a second time", r.id, op.Pool)
	case impact == v1.Plan_REPLACE_CLUSTER:
		w.replaced, w.owedSuccessor = before, r.id
	}
	r.disrupted = append(r.disrupted, what)
}

// missingSuccessor returns a pool that should be there before r deletes another, or "": one that
// r or an open request before it adds, or the spec's only one.
func (w *world) missingSuccessor(r *request, live *pb.Cluster) string {
	spec := wanted(w.Record.Resource.GetSpec())
	for _, pool := range []string{"a", "b"} {
		adds := func(by *request) bool {
			return !by.ended && by.wants[pool] == there && !by.repeats[pool] && !by.overtaken[pool]
		}
		isOnly := spec[pool] == there && len(w.Record.Resource.GetSpec().GetNodePools()) == 1 && r == w.requests[len(w.requests)-1]
		if poolOf(live, pool) == nil && (isOnly || slices.ContainsFunc(w.requests[:slices.Index(w.requests, r)+1], adds)) {
			return pool
		}
	}
	return ""
}

// impactOf says what an operation does to workloads. What has never run has none.
func (w *world) impactOf(op gkesim.Operation, before *pb.Cluster, earlier []gkesim.Operation) v1.Plan_Impact {
	switch {
	case !w.hasRun(before, "", earlier):
		return v1.Plan_IN_PLACE
	case op.Type == pb.Operation_DELETE_CLUSTER:
		return v1.Plan_REPLACE_CLUSTER
	case op.Type == pb.Operation_DELETE_NODE_POOL && w.hasRun(before, op.Pool, earlier):
		return v1.Plan_DELETE_NODE_POOL
	case op.RecreatesNodes || op.DefersRecreation:
		return v1.Plan_RECREATE_NODES
	default:
		return v1.Plan_IN_PLACE
	}
}

// hasRun reports whether a cluster, or one of its pools, is anything but what a creation has yet to finish or has failed at.
func (w *world) hasRun(c *pb.Cluster, pool string, ops []gkesim.Operation) bool {
	if poolOf(c, pool).GetStatus() == pb.NodePool_RUNNING {
		return true
	}
	for _, op := range slices.Backward(ops) {
		if op.ClusterID == c.GetId() && (op.Type == pb.Operation_CREATE_CLUSTER || op.Type == pb.Operation_CREATE_NODE_POOL && op.Pool == pool) {
			return op.Done && op.Error == ""
		}
	}
	return true
}

func frozen(c *pb.Cluster) bool {
	for _, exclusion := range c.GetMaintenancePolicy().GetWindow().GetMaintenanceExclusions() {
		if time.Now().Before(exclusion.GetEndTime().AsTime()) {
			return true
		}
	}
	return false
}

// checkQuota counts the nodes that our pools have, or that their autoscalers may give them.
func (w *world) checkQuota() {
	if w.quotaVoid || w.Record == nil {
		return
	}
	live, nodes := w.inGKE(), 0
	for _, p := range live.GetNodePools() {
		if size, _ := w.sim.PoolSize(name.String(), p.GetName()); p.GetName() != theirPool {
			nodes += int(max(size, p.GetAutoscaling().GetMaxNodeCount())) * len(p.GetLocations())
		}
	}
	if w.isOurs(live) && nodes+w.OtherNodes > nodeQuota {
		w.fail("the cluster has %d nodes and the team's others %d, with a quota of %d", nodes, w.OtherNodes, nodeQuota)
	}
}
