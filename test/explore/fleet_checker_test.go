package explore

import (
	"path"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	v1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/tools/inmemory"
)

// A ledger is the checker's own account of the rollouts. It goes by the requests that were
// accepted and by what becomes of operations and clusters, not by what a rollout says of itself.
type ledger struct {
	books []*book
	// approvedAlone is the operations that were approved by themselves.
	approvedAlone []string
	// brokenSince says, by short name, since when a cluster is broken in GKE.
	brokenSince           map[string]time.Time
	starts, writes, halts int
}

// A book is the account of one rollout.
type book struct {
	name    string
	stored  *inmemory.Rollout
	asked   *v1.Rollout
	entries []*entry

	paused, cancelled, approved bool
	advances                    int
}

// An entry is the account of one target.
type entry struct {
	*book
	id, uid string
	wave    int
	// open is its operation while that is open. begun is whether that has stored the intent to write.
	open             string
	begun, withdrawn bool
	// changed is whether an operation has written since the last resume that followed a failure; everChanged, at all.
	changed, everChanged bool
	// succeeded is when its last operation did.
	succeeded       time.Time
	failed, skipped bool
	// reported is the state that the rollout gave it last.
	reported rollout.State
}

func (f *fleet) open(r *inmemory.Rollout) {
	b := &book{name: r.Name(), stored: r, asked: r.Terms.GetRollout()}
	for _, t := range r.Targets {
		b.entries = append(b.entries, &entry{book: b, id: path.Base(t.Cluster), uid: t.ClusterUID, wave: t.Wave, reported: rollout.Pending})
	}
	f.books = append(f.books, b)
	f.checkStates()
}

func (e *entry) String() string { return e.id + " in " + e.name }

func (e *entry) soak() time.Duration { return e.asked.GetWaves()[e.wave].GetSoak().AsDuration() }

// isSoaking reports whether the soak cannot have passed yet.
func (e *entry) isSoaking() bool {
	return e.everChanged && !e.succeeded.IsZero() && time.Since(e.succeeded) < e.soak() && !e.failed && !e.skipped && !e.cancelled
}

// isOver reports whether a later wave need not wait for it.
func (e *entry) isOver() bool {
	return e.failed || e.skipped || e.open == "" && !e.isSoaking() && (!e.succeeded.IsZero() || e.reported == rollout.Unchanged)
}

func (b *book) count(matches func(*entry) bool) (n int32) {
	for _, e := range b.entries {
		if matches(e) {
			n++
		}
	}
	return n
}

// stopped returns why the rollout may start nothing, or "".
func (b *book) stopped() string {
	switch {
	case b.cancelled:
		return "cancelled"
	case b.count(func(e *entry) bool { return e.failed }) > b.asked.GetMaxFailures():
		return "halted"
	case b.paused:
		return "paused"
	default:
		return ""
	}
}

func (b *book) noteResume(skipFailed bool, skip string) {
	b.paused = false
	for _, e := range b.entries {
		e.skipped = e.skipped || e.id == skip || e.failed && skipFailed
		if e.failed {
			e.failed, e.changed, e.succeeded, e.reported = false, false, time.Time{}, rollout.Pending
		}
	}
}

func (f *fleet) noteHealth(id string, healthy bool) {
	if f.brokenSince == nil {
		f.brokenSince = map[string]time.Time{}
	}
	if f.brokenSince[id] = time.Now(); healthy {
		delete(f.brokenSince, id)
	}
}

func (f *fleet) entriesOf(uid string) (all []*entry) {
	for _, b := range f.books {
		for _, e := range b.entries {
			if e.uid == uid {
				all = append(all, e)
			}
		}
	}
	return all
}

// watch shows the checker every commit to a cluster.
func (f *fleet) watch(s *inmemory.Slipway) {
	follow := s.Follow
	s.Follow = func(uid string, news rollout.News) error {
		if err := follow(uid, news); err != nil {
			return err
		}
		for _, e := range f.entriesOf(uid) {
			f.noteCommit(e, news)
		}
		return nil
	}
}

func (f *fleet) noteCommit(e *entry, news rollout.News) {
	ops, r := news.Operations, news.After
	if r != nil {
		ops = slices.Concat(r.Queue, ops)
	}
	leaving := r == nil || r.Phase.Dropped() || r.Deletion() != nil
	if news.Change.GetRollout() == e.name && news.Change.GetVerb() == changev1.Change_UPDATE {
		f.noteStart(e, news.Operations[0])
	}
	if i := slices.IndexFunc(ops, func(op *cluster.Operation) bool { return op.ID == e.open }); i >= 0 {
		e.withdrawn = e.withdrawn || news.Change.GetVerb() == changev1.Change_WITHDRAW && news.Change.GetOperationId() == e.open
		f.noteOperation(e, ops[i], r, leaving)
	}
	if !leaving && e.isSoaking() && r.Ready().GetStatus() == v1.Condition_FALSE {
		f.tell("  %s is not ready in its soak", e)
		e.failed = true
	}
	if r == nil || r.Phase.Dropped() {
		e.skipped, e.open = e.skipped || !e.failed, ""
	}
}

func (f *fleet) noteStart(e *entry, op *cluster.Operation) {
	f.tell("  %s gets %s", e, op.ID)
	f.starts++
	gates := len(slices.DeleteFunc(slices.Clone(e.asked.GetWaves()[:e.wave+1]), func(w *v1.Wave) bool { return !w.GetGate() }))
	switch {
	case e.stopped() != "":
		f.fail("%s starts though the rollout is %s", e, e.stopped())
	case e.open != "" || e.changed || e.skipped || e.failed:
		f.fail("%s is started twice", e)
	case e.count(func(other *entry) bool { return other.open != "" }) >= e.asked.GetWaves()[e.wave].GetMaxParallel():
		f.fail("%s starts with more than maxParallel at once", e)
	case e.count(func(other *entry) bool { return other.wave < e.wave && !other.isOver() }) > 0:
		f.fail("%s starts early, before the earlier waves are over", e)
	case e.advances < gates:
		f.fail("%s starts early, before its gate is open", e)
	case slices.ContainsFunc(f.entriesOf(e.uid), func(other *entry) bool { return other.open != "" || other != e && other.isSoaking() }):
		f.fail("%s starts while another rollout has the cluster", e)
	}
	e.open, e.begun, e.withdrawn, e.succeeded = op.ID, false, false, time.Time{}
}

func (f *fleet) noteOperation(e *entry, op *cluster.Operation, r *cluster.Record, leaving bool) {
	if op.Call != nil && !e.begun {
		f.checkFirstWrite(e, op, r)
	}
	wrote := op.Progress > cluster.NothingWritten
	e.begun, e.changed, e.everChanged = op.Call != nil || wrote, e.changed || wrote, e.everChanged || wrote
	if !op.Done() {
		return
	}
	f.tell("  %s ends: %.100s", op.ID, op.Error.GetMessage())
	switch e.open = ""; {
	case op.Error == nil:
		e.succeeded = time.Now()
	case e.withdrawn && (wrote || codes.Code(op.Error.GetCode()) != codes.Canceled && codes.Code(op.Error.GetCode()) != codes.Aborted):
		f.fail("%s is withdrawn after it has begun", e)
	case e.withdrawn:
	case leaving:
		e.skipped = true
	default:
		e.failed = true
	}
}

func (f *fleet) checkFirstWrite(e *entry, op *cluster.Operation, r *cluster.Record) {
	f.tell("  %s begins to write", op.ID)
	guarded := len(f.Config.Approvals) > 0 && r.Resource.GetSpec().GetLabels()["env"] == "prod"
	disrupts := slices.ContainsFunc(op.Metadata.GetSteps(), (*v1.Step).GetEvictsPods)
	opens, _ := time.Parse("15:04", r.Resource.GetSpec().GetMaintenance().GetDailyStartTime())
	switch sinceItOpened := (time.Now().UTC().Hour() - opens.Hour() + 24) % 24; {
	case e.stopped() != "":
		f.fail("%s begins to write though the rollout is %s", e, e.stopped())
	case guarded && disrupts && !e.approved && !slices.Contains(f.approvedAlone, op.ID):
		f.fail("%s is disrupted without approval", e)
	case e.asked.GetWaves()[e.wave].GetInWindow() && sinceItOpened >= 4 && op.WasHeld():
		f.fail("%s begins outside its window", e)
	case e.asked.GetWaves()[e.wave].GetInWindow() && disrupts && !op.WasHeld():
		f.fail("%s does not look at its window", e)
	}
}

// checkStates judges each state that a rollout has given to a target since the last call, and then its own.
func (f *fleet) checkStates() {
	for _, b := range f.books {
		var counts rollout.Counts
		for i, t := range b.stored.Targets {
			if counts[t.State]++; t.State != b.entries[i].reported {
				f.checkTarget(b.entries[i], t)
			}
		}
		switch state := b.stored.State; {
		case counts != b.stored.Counts():
			f.fail("%s counts %v, and its targets are %v", b.name, b.stored.Counts(), counts)
		case b.stopped() != "" && b.stored.Active():
			f.fail("%s is %s though it should be %s", b.name, state, b.stopped())
		case b.stopped() == "" && !b.stored.Active() && state != v1.Rollout_SUCCEEDED:
			f.fail("%s is %s for no reason", b.name, state)
		case state == v1.Rollout_SUCCEEDED && b.count(func(e *entry) bool { return !e.isOver() }) > 0:
			f.fail("%s succeeds with a target left", b.name)
		}
	}
}

func (f *fleet) checkTarget(e *entry, t *rollout.Target) {
	f.tell("  %s is %s %.120s", e, t.State, t.Message)
	s, label := f.Cluster(t.Cluster), rollout.IDOf(e.name)
	inGKE := f.sim.Cluster(t.Cluster)
	leaving := s.Record == nil || s.Record.UID() != e.uid || s.Record.Deletion() != nil
	since, broken := f.brokenSince[e.id]
	switch e.reported = t.State; t.State {
	case rollout.Succeeded:
		if e.succeeded.IsZero() || e.failed || time.Since(e.succeeded) < e.soak() {
			f.fail("%s succeeds without its operation or its soak", e)
		} else if broken && e.soak() > 0 && since.Before(e.succeeded.Add(e.soak())) {
			f.fail("%s succeeds though it broke in its soak", e)
		}
	case rollout.Unchanged:
		if e.everChanged {
			f.fail("%s is called unchanged after a write", e)
		} else if e.asked.GetReverts() == "" && inGKE.GetResourceLabels()[label] == "" {
			f.fail("%s is called unchanged, and lacks the change", e)
		}
	case rollout.Failed:
		if strings.Contains(t.Message, "ignoreFreeze") || strings.Contains(t.Message, "paused the cluster") {
			f.fail("%s fails where it should wait: %s", e, t.Message)
		}
		if e.failed = true; e.stopped() == "halted" {
			f.halts++
		}
	case rollout.Skipped:
		if !e.skipped && !leaving && !e.cancelled && e.asked.GetReverts() == "" {
			f.fail("%s is skipped for no reason", e)
		}
		e.skipped, e.failed = true, false
	}
}

// comeToRest stops the faults, checks that each rollout has ended or says what it waits for, and then gives it that until it ends.
func (f *fleet) comeToRest() {
	f.tell("the faults stop")
	f.sim.ClearFaults()
	f.thaw(nil)
	for round := 0; f.broken == ""; round++ {
		f.run(30*time.Minute, never)
		open := slices.DeleteFunc(slices.Clone(f.books), func(b *book) bool { f.checkAtRest(b); return b.stored.Ended() })
		if len(open) == 0 {
			return
		}
		if round == 40 {
			f.fail("%s does not end: it is %s, and waits for %s", open[0].name, open[0].stored.State, open[0].stored.WaitingFor)
		}
		f.helpOn(open)
	}
}

func (f *fleet) checkAtRest(b *book) {
	r := b.stored
	if r.State == v1.Rollout_WAITING && r.WaitingFor.Summary == "" || !r.Active() && r.Message.Summary == "" {
		f.fail("%s is %s, and does not say why", b.name, r.State)
	}
	for i, e := range b.entries {
		t, record := r.Targets[i], f.Cluster(r.Targets[i].Cluster).Record
		switch {
		case b.stopped() != "" && e.open != "" && !e.begun:
			f.fail("%s is %s, and has not withdrawn %s", b.name, b.stopped(), e.open)
		case t.State == rollout.Running && t.Waits && t.Message == "", t.State == rollout.Pending && !t.Due.IsZero() && t.Message == "":
			f.fail("%s waits, and does not say for what", e)
		case t.State == rollout.Pending && t.Undo == nil && record != nil && record.Resource.GetSpec().GetLabels()[rollout.IDOf(b.name)] != "":
			f.fail("%s has the change in its spec, and a revert would not know", e)
		}
	}
}

// helpOn does what people would for rollouts that have not ended, or else lets time pass until the next thing is due.
func (f *fleet) helpOn(open []*book) {
	helped := false
	for _, s := range f.Clusters {
		if f.sim.Cluster(s.Name.String()).GetStatus() == pb.Cluster_ERROR {
			f.setHealth(s, pb.Cluster_RUNNING)
		}
		for _, op := range s.Held {
			if op.Metadata.GetHold().GetWaitingFor() == v1.Hold_APPROVAL {
				helped = true
				f.answer(s, op.ID, changev1.Change_APPROVE)
			}
		}
	}
	for _, b := range open {
		switch r := b.stored; {
		case !r.Active():
			f.resume(b, true, "")
		case slices.ContainsFunc(r.Waves, func(w rollout.WaveProgress) bool { return w.Gate == v1.Wave_REACHED }):
			f.advance(b)
		default:
			continue
		}
		helped = true
	}
	if starts := f.starts; !helped {
		f.run(24*time.Hour, func() bool {
			return f.starts > starts || !slices.ContainsFunc(open, func(b *book) bool { return b.stored.State == v1.Rollout_WAITING })
		})
	}
}
