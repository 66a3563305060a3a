package reconcile_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/server/config"
)

const (
	day         = 24 * time.Hour
	production  = `{deletionProtection: false, spec: {labels: {env: prod}, nodePools: [{name: web, nodeCount: 3}]}}`
	lateWindow  = `{deletionProtection: false, spec: {maintenance: {dailyStartTime: "22:00"}, nodePools: [{name: web, nodeCount: 3}]}}`
	biggerNodes = `spec: {nodePools: [{name: web, machineType: n2-standard-8}]}`
)

var lead = admission.Actor{Name: "user:lead", Groups: []string{"group:leads"}}

func (w *world) configure(yaml string) {
	w.Helper()
	parsed, err := config.Parse("config.yaml", []byte(yaml))
	w.must(err)
	w.Config = parsed.Rules
}

func (w *world) needApprovalWhen(when string) {
	w.Helper()
	w.configure(`approvals: [{name: careful, approvers: ["group:leads"], when: "` + when + `"}]`)
}

func (w *world) answer(id string, approver admission.Actor, digest string) error {
	_, err := w.SubmitAs(w.Context(), &changev1.Change{Verb: changev1.Change_APPROVE, OperationId: id, Consent: &changev1.Consent{PlanDigest: digest}}, approver)
	return err
}

func (w *world) approve(id string) {
	w.Helper()
	w.must(w.answer(id, lead, ""))
}

func (w *world) later(change *changev1.Change, delay time.Duration) string {
	w.Helper()
	change.NotBefore = timestamppb.New(time.Now().Add(delay))
	return w.submit(change).ID
}

func (w *world) inWindow(change *changev1.Change) string {
	w.Helper()
	change.InWindow = true
	return w.submit(change).ID
}

// wantHeld lets the workers look, and checks what the operation then waits for.
func (w *world) wantHeld(id string, want slipwayv1.Hold_Wait) {
	w.Helper()
	w.run(time.Second)
	if op := w.Operation(id); op.Hold == nil || op.Metadata.GetHold().GetWaitingFor() != want {
		w.Fatalf("the operation should be held for %s, and is %s: %v %v", want, op.Phase, op.Metadata.GetHold(), op.Error)
	}
}

// writesAt checks that GKE is not called before a time, and that the operation is then carried out at once.
func (w *world) writesAt(id, when, writes string) {
	w.Helper()
	at, err := time.Parse(time.RFC3339, when)
	w.must(err)
	w.run(time.Second)
	w.forgetCalls()
	w.run(time.Until(at) - time.Second)
	if calls := w.calls(); len(calls) > 0 {
		w.Fatalf("before %s there were calls: %v", when, calls)
	}
	w.finishes(id, time.Minute, writes)
}

func (w *world) freezeFromOutside(length time.Duration) {
	w.Helper()
	live := w.sim.Cluster(w.Name.String())
	live.MaintenancePolicy = &containerpb.MaintenancePolicy{Window: &containerpb.MaintenanceWindow{MaintenanceExclusions: map[string]*containerpb.TimeWindow{
		"sales": {StartTime: timestamppb.Now(), EndTime: timestamppb.New(time.Now().Add(length))},
	}}}
	w.must(w.sim.PutCluster(w.Name.String(), live))
}

func TestAChangeWaitsForTheWindow(t *testing.T) {
	// Clocks go forward on 14 March 2027 in the United States, and on the 28th in Europe.
	for name, c := range map[string]struct{ maintenance, asked, notBefore, want string }{
		"daily":                       {`dailyStartTime: "22:00"`, "2026-12-21T11:00:00Z", "", "2026-12-21T22:00:00Z"},
		"still open after midnight":   {`dailyStartTime: "22:00"`, "2026-12-21T11:00:00Z", "2026-12-23T01:30:00Z", "2026-12-23T01:30:00Z"},
		"just closed":                 {`dailyStartTime: "22:00"`, "2026-12-22T02:00:00Z", "", "2026-12-22T22:00:00Z"},
		"daily, as clocks go forward": {`dailyStartTime: "01:00"`, "2027-03-27T12:00:00Z", "", "2027-03-28T01:00:00Z"},
		"weekends, set in winter, stay at their time in UTC": {
			`recurring: {startTime: "2026-12-05T02:00:00-05:00", endTime: "2026-12-05T10:00:00-05:00", recurrence: "FREQ=WEEKLY;BYDAY=SA,SU"}`,
			"2027-03-15T12:00:00Z", "", "2027-03-20T07:00:00Z",
		},
		"days are those of UTC": {
			`recurring: {startTime: "2026-12-04T20:00:00-08:00", endTime: "2026-12-05T04:00:00-08:00", recurrence: "FREQ=WEEKLY;BYDAY=SA,SU"}`,
			"2026-12-21T11:00:00Z", "", "2026-12-26T04:00:00Z",
		},
		"an exclusion ends inside a window": {
			`dailyStartTime: "22:00", exclusions: [{name: sales, startTime: "2026-12-21T12:00:00Z", endTime: "2026-12-24T23:00:00Z"}]`,
			"2026-12-21T11:00:00Z", "", "2026-12-24T23:00:00Z",
		},
		"an exclusion of more than a month": {
			`dailyStartTime: "22:00", exclusions: [{name: audit, scope: NO_MINOR_UPGRADES, startTime: "2026-12-21T12:00:00Z", endTime: "2027-02-10T12:00:00Z"}]`,
			"2026-12-21T11:00:00Z", "", "2027-02-10T22:00:00Z",
		},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualClock(t, `spec: {maintenance: {`+c.maintenance+`}, nodePools: [{name: web}]}`, func(w *world) {
				asked, err := time.Parse(time.RFC3339, c.asked)
				w.must(err)
				time.Sleep(time.Until(asked))
				change := w.change(biggerNodes)
				if notBefore, err := time.Parse(time.RFC3339, c.notBefore); err == nil {
					change.NotBefore = timestamppb.New(notBefore)
				}
				id := w.inWindow(change)
				if due := w.Operation(id).Metadata.GetHold().GetDueTime().AsTime().Format(time.RFC3339); due != c.want {
					w.Fatalf("it says that it is due at %s", due)
				}
				w.writesAt(id, c.want, "UpdateNodePool")
			})
		})
	}
}

func TestAHeldChangeFollowsItsWindow(t *testing.T) {
	onVirtualClock(t, lateWindow, func(w *world) {
		id := w.inWindow(w.change(biggerNodes))
		w.finishes(w.apply(`spec: {maintenance: {dailyStartTime: "15:00"}}`), time.Minute, "SetMaintenancePolicy")
		w.writesAt(id, "2026-12-21T15:00:00Z", "UpdateNodePool")

		w.run(5 * time.Hour)
		w.forgetCalls()
		id = w.inWindow(w.change(`spec: {labels: {a: b}}`))
		w.finishes(w.apply(`spec: {maintenance: {anytime: true}}`), time.Minute, "SetMaintenancePolicy")
		w.fails(id, "inWindow: the cluster no longer has a maintenance window")
	})
}

func TestTheWindowIsCheckedAgainBeforeTheFirstWrite(t *testing.T) {
	missWindow := func(w *world, change *changev1.Change) string {
		id := w.inWindow(change)
		w.NextSlot = morning.Add(17 * time.Hour) // an hour after it has closed
		w.run(18 * time.Hour)
		w.wantWrites("")
		return id
	}
	t.Run("an update steps aside", func(t *testing.T) {
		onVirtualClock(t, lateWindow, func(w *world) {
			id := missWindow(w, w.change(biggerNodes))
			w.wantPhase(id, cluster.Aside)
			w.finishes(w.apply(`spec: {labels: {a: b}}`), time.Minute, "SetLabels")
			w.writesAt(id, "2026-12-22T22:00:00Z", "UpdateNodePool")
		})
	})
	t.Run("a delete is deferred", func(t *testing.T) {
		onVirtualClock(t, lateWindow, func(w *world) {
			id := missWindow(w, &changev1.Change{Verb: changev1.Change_DELETE})
			w.wantPhase(id, cluster.Deferred)
			w.writesAt(id, "2026-12-22T22:00:00Z", "DeleteCluster")
		})
	})
	t.Run("and makes way for one that is asked for now", func(t *testing.T) {
		onVirtualClock(t, lateWindow, func(w *world) {
			missWindow(w, &changev1.Change{Verb: changev1.Change_DELETE})
			w.finishes(w.submit(&changev1.Change{Verb: changev1.Change_DELETE}).ID, time.Minute, "DeleteCluster")
		})
	})
}

func TestAPauseOrAFreezeIsAWaitForWhatIsHeld(t *testing.T) {
	pause := &changev1.Change{Verb: changev1.Change_PAUSE, Duration: durationpb.New(day)}
	t.Run("a pause, from before it was sent", func(t *testing.T) {
		onVirtualClock(t, production, func(w *world) {
			w.submit(pause)
			id := w.later(w.change(biggerNodes), time.Minute)
			w.run(time.Hour)
			w.wantHeld(id, slipwayv1.Hold_PAUSE)
			w.submit(&changev1.Change{Verb: changev1.Change_RESUME})
			w.finishes(id, time.Minute, "UpdateNodePool")
		})
	})
	t.Run("a freeze that is known", func(t *testing.T) {
		onVirtualClock(t, production, func(w *world) {
			w.freezeFromOutside(time.Until(morning.Add(3 * day)))
			w.run(2 * time.Hour)
			id, harmless := w.later(w.change(biggerNodes), time.Minute), w.later(w.change(`spec: {labels: {a: b}}`), time.Minute)
			w.finishes(harmless, time.Hour, "SetLabels")
			w.wantHeld(id, slipwayv1.Hold_FREEZE)
			w.writesAt(id, "2026-12-24T10:00:00Z", "UpdateNodePool")
		})
	})
	t.Run("a freeze that only the worker sees", func(t *testing.T) {
		onVirtualClock(t, production, func(w *world) {
			id := w.later(w.change(biggerNodes), time.Minute)
			w.freezeFromOutside(time.Until(morning.Add(3 * day)))
			w.run(time.Hour)
			w.wantPhase(id, cluster.Aside)
			w.writesAt(id, "2026-12-24T10:00:00Z", "UpdateNodePool")
		})
	})
}

func TestAWeekWithoutApprovalEndsIt(t *testing.T) {
	onVirtualClock(t, production, func(w *world) {
		w.needApprovalWhen("true")
		forgotten, approved := w.apply(`spec: {labels: {a: b}}`), w.later(w.change(biggerNodes), 20*day)
		w.approve(approved)
		w.run(7*day - time.Minute)
		w.wantHeld(forgotten, slipwayv1.Hold_APPROVAL)
		w.fails(forgotten, "a week has passed without approval by group:leads (rule careful)")
		w.finishes(approved, 14*day, "UpdateNodePool")
	})
}

func TestTheRulesOfTheMomentDecideARelease(t *testing.T) {
	for name, c := range map[string]struct {
		when      string
		meanwhile func(*world)
	}{
		"a new rule": {"true", func(w *world) {
			w.configure(`approvals: [{name: careful, approvers: ["group:leads"], when: "true"}, {name: new, approvers: ["user:lead"], when: "true"}]`)
		}},
		"the cluster comes within a rule's reach": {"'tier' in cluster.spec.labels && 'spec.nodePools[web].nodeCount' in request.fields", func(w *world) {
			w.finishes(w.apply(`spec: {labels: {tier: gold}}`), time.Minute, "SetLabels")
		}},
		"the growth that was approved is now a shrink": {"request.fields.exists(f, f.endsWith('nodeCount'))", func(w *world) {
			shrink := w.apply(`spec: {nodePools: [{name: web, nodeCount: 8}]}`)
			w.approve(shrink)
			w.finishes(shrink, time.Minute, "SetNodePoolSize")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualClock(t, production, func(w *world) {
				w.needApprovalWhen(c.when)
				id := w.later(w.change(`spec: {nodePools: [{name: web, nodeCount: 5}]}`), time.Hour)
				if len(w.Operation(id).Metadata.GetHold().GetApprovals()) > 0 {
					w.approve(id)
				}
				c.meanwhile(w)
				w.forgetCalls()
				w.run(2 * time.Hour)
				w.wantHeld(id, slipwayv1.Hold_APPROVAL)
				w.approve(id)
				w.finishes(id, time.Minute, "SetNodePoolSize")
			})
		})
	}
}

func TestAnApprovalLapsesWithItsApproversRight(t *testing.T) {
	onVirtualClock(t, production, func(w *world) {
		w.needApprovalWhen("true")
		id := w.later(w.change(biggerNodes), time.Hour)
		w.approve(id)
		w.configure(`approvals: [{name: careful, approvers: ["user:successor"], when: "true"}]`)
		w.run(2 * time.Hour)
		w.wantHeld(id, slipwayv1.Hold_APPROVAL)

		id = w.later(w.change(`spec: {labels: {a: b}}`), time.Hour)
		w.must(w.answer(id, admission.Actor{Name: "user:successor"}, ""))
		w.needApprovalWhen("true")
		w.approve(id) // in good time, so it need not wait again
		w.finishes(id, time.Hour+time.Minute, "SetLabels")
	})
}

func TestAShrinkIsNotHiddenByAnotherEviction(t *testing.T) {
	onVirtualClock(t, `spec: {nodePools: [{name: web}, {name: db, nodeCount: 3}]}`, func(w *world) {
		w.needApprovalWhen("request.evicts_pods")
		id := w.later(w.change(`spec: {nodePools: [{name: web, machineType: n2-standard-8}, {name: db, nodeCount: 5}]}`), time.Hour)
		asGrowth := w.Operation(id).Metadata.GetPlan().GetDigest()
		w.approve(id)
		w.finishes(w.apply(`spec: {nodePools: [{name: db, nodeCount: 40}]}`), time.Minute, "SetNodePoolSize")
		w.run(2 * time.Hour)
		w.wantHeld(id, slipwayv1.Hold_APPROVAL)
		if err := w.answer(id, lead, asGrowth); fault.ReasonOf(err) != fault.PlanChanged {
			w.Fatalf("approving the plan as it was: %v", err)
		}
	})
}

func TestARuleSeesWhatNoSweepHasYet(t *testing.T) {
	const guarded = "has(cluster.spec.labels.tier) && request.destroys"
	label := func(w *world) {
		w.needApprovalWhen(guarded)
		live := w.sim.Cluster(w.Name.String())
		live.ResourceLabels["tier"] = "gold"
		w.must(w.sim.PutCluster(w.Name.String(), live))
	}
	t.Run("a delete", func(t *testing.T) {
		onVirtualClock(t, production, func(w *world) {
			label(w)
			w.fails(w.submit(&changev1.Change{Verb: changev1.Change_DELETE}).ID, "the rule careful")
			w.wantWrites("")
		})
	})
	t.Run("a ttl", func(t *testing.T) {
		onVirtualClock(t, production, func(w *world) {
			label(w)
			w.wantHeld(w.apply("ttl: 1h"), slipwayv1.Hold_APPROVAL)
		})
	})
}

// A write with no clear answer may have reached GKE, so the operation counts as begun.
func TestARuleStopsOnlyWhatHasNotBegun(t *testing.T) {
	const unguarded = `{deletionProtection: false, spec: {nodePools: [{name: web}]}}`
	replace := func(w *world) string {
		w.needApprovalWhen("has(cluster.spec.labels.env) && request.destroys")
		return w.submit(w.masked(`spec: {networking: {podCidr: 10.64.0.0/14}}`, "spec.networking.pod_cidr")).ID
	}
	t.Run("begun", func(t *testing.T) {
		onVirtualClock(t, unguarded, func(w *world) {
			w.failCalls("DeleteCluster", codes.Internal, "Internal error.", 1)
			id := replace(w)
			w.until("the delete was tried", time.Minute, func() bool { return slices.Contains(w.calls(), "DeleteCluster") })
			w.apply(`spec: {labels: {env: prod}}`)
			w.finishes(id, time.Hour, "DeleteCluster CreateCluster")
		})
	})
	t.Run("not begun", func(t *testing.T) {
		onVirtualClock(t, unguarded, func(w *world) {
			id := replace(w)
			w.apply(`spec: {labels: {env: prod}}`)
			w.fails(id, "the rule careful")
		})
	})
}

func TestAReleaseIsJudgedOnAFreshRead(t *testing.T) {
	onVirtualClock(t, production, func(w *world) {
		w.must(w.sim.SetPoolSize(w.Name.String(), "web", 5))
		change := w.change(`spec: {nodePools: [{name: web, nodeCount: 5, machineType: n2-standard-8}]}`)
		change.Verb = changev1.Change_PLAN
		reviewed, err := w.Decide(w.Context(), change)
		w.must(err)
		change.Verb, change.Consent.PlanDigest = changev1.Change_UPDATE, reviewed.Plan.GetDigest()
		w.finishes(w.later(change, time.Minute), 2*time.Minute, "UpdateNodePool")
	})
}

func TestARuleThatIsRemovedStillTakesItsApprover(t *testing.T) {
	onVirtualClock(t, production, func(w *world) {
		w.needApprovalWhen("true")
		id := w.apply(biggerNodes)
		w.configure("")
		w.submit(&changev1.Change{Verb: changev1.Change_PAUSE, Duration: durationpb.New(time.Second)}) // which has a worker look
		w.wantHeld(id, slipwayv1.Hold_APPROVAL)
		w.approve(id)
		w.finishes(id, time.Minute, "UpdateNodePool")
	})
}

func TestAHeldRollbackKeepsItsRevision(t *testing.T) {
	onVirtualClock(t, production, func(w *world) {
		w.finishes(w.apply(`spec: {labels: {env: test}}`), time.Minute, "SetLabels")
		id := w.later(&changev1.Change{Verb: changev1.Change_ROLLBACK}, time.Hour)
		w.apply(`deletionProtection: true`)
		w.finishes(id, 2*time.Hour, "SetLabels SetLabels")
		if env := w.sim.Cluster(w.Name.String()).GetResourceLabels()["env"]; env != "prod" {
			w.Fatalf("env is %q", env)
		}
	})
}

func TestAHeldDeleteEndsWithOneThatIsUnderWay(t *testing.T) {
	onVirtualClock(t, production, func(w *world) {
		held := w.later(&changev1.Change{Verb: changev1.Change_DELETE}, time.Minute)
		w.NextSlot = time.Now().Add(time.Hour)
		first := w.submit(&changev1.Change{Verb: changev1.Change_DELETE}).ID
		w.finishes(first, 2*time.Hour, "DeleteCluster")
		w.finishes(held, 0, "DeleteCluster")
	})
}

func TestAnAutoscaledPoolCanBeSucceededLater(t *testing.T) {
	onVirtualClock(t, `spec: {nodePools: [{name: web, autoscaling: {minNodes: 1, maxNodes: 9}}]}`, func(w *world) {
		change := w.change(`spec: {nodePools: [{name: next, replaces: web, spot: true}]}`)
		change.Consent.MaxImpact = slipwayv1.Plan_DELETE_NODE_POOL
		id := w.later(change, day)
		w.must(w.sim.SetPoolSize(w.Name.String(), "web", 6))
		w.finishes(id, 2*day, "CreateNodePool DeleteNodePool")
	})
}

// Each case is a rule, a request to a cluster with the label env=prod, and whether that is held.
func TestWhatIsHeld(t *testing.T) {
	const (
		isProd      = "has(cluster.spec.labels.env) && cluster.spec.labels.env == 'prod'"
		disruptions = isProd + " && request.impact != 'IN_PLACE'"
		toDev       = `spec: {labels: {env: dev}}`
	)
	for name, c := range map[string]struct {
		when, request string
		held          bool
	}{
		"a disruption":                           {disruptions, biggerNodes, true},
		"a label":                                {disruptions, `spec: {labels: {a: b}}`, false},
		"leaving the rule's reach":               {disruptions, toDev, true},
		"leaving a rule about some fields":       {isProd + " && request.fields.exists(f, f.endsWith('.machineType'))", toDev, true},
		"leaving a rule about one impact":        {isProd + " && request.impact == 'DELETE_NODE_POOL'", toDev, true},
		"leaving a rule about deletes":           {isProd + " && request.verb == 'DELETE'", toDev, true},
		"leaving a part of a rule":               {disruptions + " || request.destroys", toDev, true},
		"leaving a part beside one about fields": {disruptions + " || 'team' in request.fields", toDev, true},
		"leaving one of two parts about fields":  {isProd + " && request.fields.exists(f, f.endsWith('.spot')) || 'team' in request.fields", toDev, true},
		"leaving a rule about a pattern":         {isProd + " && request.fields.exists(f, f.matches('^spec.*Type$'))", toDev, true},
		"leaving a rule that exempts one":        {disruptions + " && request.actor != 'someone'", toDev, false},
		"the cluster as it would be":             {"cluster.spec.labels.env == 'dev'", toDev, true},
		"a failure to evaluate":                  {"cluster.spec.labels.tier == 'gold'", `annotations: {a: b}`, true},
		"a shrink evicts":                        {"request.evicts_pods", `spec: {nodePools: [{name: web, nodeCount: 1}]}`, true},
		"a growth does not":                      {"request.evicts_pods", `spec: {nodePools: [{name: web, nodeCount: 5}]}`, false},
		"a field inside a new pool":              {"request.fields.exists(f, f.endsWith('.spot'))", `spec: {nodePools: [{name: cheap, spot: true}]}`, true},
		"a field beside the spec":                {"'deletionProtection' in request.fields", `deletionProtection: true`, true},
		"a ttl destroys":                         {"request.destroys", `ttl: 1000h`, true},
		"enforcing recreates nodes":              {"request.impact == 'RECREATE_NODES' && request.evicts_pods", `driftPolicy: ENFORCE`, true},
		"lowering the drift policy does not":     {disruptions, `driftPolicy: REPORT`, false},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualClock(t, production, func(w *world) {
				w.needApprovalWhen(c.when)
				preview := w.change(c.request)
				preview.Verb = changev1.Change_PLAN
				planned, err := w.Decide(w.Context(), preview)
				w.must(err)
				id := w.apply(c.request)
				if held, foretold := w.Operation(id).Hold != nil, len(planned.Plan.GetApprovals()) > 0; held != c.held || foretold != c.held {
					w.Fatalf("held: %t; as the plan said: %t", held, foretold)
				}
				if c.held {
					w.approve(id)
				}
				w.until("it ends", time.Minute, func() bool { return w.Ended[id] != nil })
				if failure := w.Ended[id].Error; failure != nil {
					w.Fatal(failure)
				}
			})
		})
	}
}

func TestOnlyASoonerEndDestroys(t *testing.T) {
	onVirtualClock(t, `ttl: 48h`, func(w *world) {
		w.needApprovalWhen("request.destroys")
		var held []string
		for _, ttl := range []string{"72h", "72h", "24h"} {
			if w.Operation(w.apply("ttl: "+ttl)).Hold != nil {
				held = append(held, ttl)
			}
		}
		if strings.Join(held, " ") != "24h" {
			w.Fatalf("these were held: %v", held)
		}
		w.until("the ttl deletes it, unapproved", 73*time.Hour, func() bool { return w.Record == nil })
	})
}

func TestRaisingTheDriftPolicyAnswersForWhatIsThenCorrected(t *testing.T) {
	onVirtualClock(t, `{driftPolicy: REPORT, spec: {nodePools: [{name: web, nodeCount: 1}]}}`, func(w *world) {
		w.must(w.sim.SetPoolSize(w.Name.String(), "web", 6))
		w.needApprovalWhen("request.evicts_pods")
		id := w.apply(`driftPolicy: CORRECT`)
		w.wantHeld(id, slipwayv1.Hold_APPROVAL)
		if repairs := w.Operation(id).Metadata.GetPlan().GetRepairs(); len(repairs) != 1 || repairs[0].GetFields()[0].GetOldValue() != "6" {
			w.Fatalf("the approver is shown these repairs: %v", repairs)
		}
	})
}
