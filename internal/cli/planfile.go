package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/client"
	planfilev1 "github.com/slipway/slipway/gen/slipway/planfile/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/inspect/breaks"
)

// planFormat is the version of the files that this program writes and reads.
const planFormat = 1

// clearPlanPath removes an earlier plan, so that a run that fails leaves none to be applied by
// mistake. It refuses any other file, such as a cluster's own.
func clearPlanPath(path string) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil //nolint:nilerr // writing it reports the error
	}
	if !isPlanFile(path) {
		return refusef("--out: %s exists and is not a plan; name another file", path)
	}
	return os.Remove(path)
}

func isPlanFile(path string) bool {
	var file planfilev1.PlanFile
	data, _ := os.ReadFile(path)
	_ = document.Unmarshal(data, &file) // it is one even if the rest cannot be read
	return file.GetSlipwayPlan() > 0
}

func writePlanFile(path string, changes []*change, merge bool, c consent) error {
	file := &planfilev1.PlanFile{
		SlipwayPlan: planFormat, Merge: merge, MaxImpact: c.maxImpact.Plan_Impact, AllowPreview: c.allowPreview, AllowPolicyGap: c.allowPolicyGap,
	}
	for _, ch := range changes {
		file.Changes = append(file.Changes, &planfilev1.PlanFile_Change{Cluster: ch.update.Request.GetCluster(), Uid: ch.update.Current.GetUid(), Plan: ch.plan})
	}
	compact, err := protojson.Marshal(file)
	if err != nil {
		return err
	}
	// protojson varies its spacing on purpose, and the same plan should give the same file.
	var data bytes.Buffer
	if err := json.Indent(&data, compact, "", " "); err != nil {
		return err
	}
	if data.Len() >= document.MaxSize {
		return refusef("--out: a plan's file may have %d MiB, and this would have more; plan fewer clusters at once", document.MaxSize>>20)
	}
	if err := os.WriteFile(path, append(data.Bytes(), '\n'), 0o666); err != nil {
		return refusef("--out: %w", err)
	}
	return nil
}

func readPlanFile(name string, r io.Reader) (*planfilev1.PlanFile, error) {
	const wayOut = "'slipway plan -f FILES --out FILE' writes one"
	file := new(planfilev1.PlanFile)
	_, err := document.Read(name, r, file)
	switch {
	case file.GetSlipwayPlan() > planFormat:
		return nil, fmt.Errorf("%s is a plan of a later version of slipway; apply it with that, or plan again", name)
	case err != nil:
		return nil, fmt.Errorf("%w\n%s cannot be read as a plan; %s", err, name, wayOut)
	case file.GetSlipwayPlan() != planFormat || len(file.GetChanges()) == 0:
		return nil, fmt.Errorf("%s is not a plan; %s", name, wayOut)
	}
	names := map[string]bool{}
	for i, saved := range file.GetChanges() {
		cluster := saved.GetCluster().GetName()
		if cluster == "" || names[cluster] || saved.GetPlan().GetDigest() == "" {
			return nil, fmt.Errorf("%s: changes[%d] is not as it was written; plan again", name, i)
		}
		names[cluster] = true
	}
	return file, nil
}

// applyPlanFile plans the file's clusters anew, and goes on only if every plan is the one that was saved.
// So what is shown and agreed to always comes from the server, never from the file.
func (a *app) applyPlanFile(ctx context.Context, path string, c consent) error {
	if path == "" {
		return refusef("--plan takes the name of a file, and was given none")
	}
	file, err := readFile(a, path, readPlanFile)
	if err != nil {
		return refusalError{err}
	}
	if c.allowPreview && !file.GetAllowPreview() || c.allowPolicyGap && !file.GetAllowPolicyGap() {
		return refusef("--allow-preview and --allow-policy-gap change what is planned; give them to 'slipway plan'")
	}
	planning := c
	planning.maxImpact.Plan_Impact, planning.allowPreview, planning.allowPolicyGap = file.GetMaxImpact(), file.GetAllowPreview(), file.GetAllowPolicyGap()
	changes := make([]*change, len(file.GetChanges()))
	inParallel(file.GetChanges(), func(i int, saved *planfilev1.PlanFile_Change) {
		changes[i] = a.planUpdate(ctx, saved.GetCluster(), fileMask(file.GetMerge()), planning)
		changes[i].requireSaved(saved)
	})
	if c.maxImpact.Plan_Impact != 0 {
		planning.maxImpact = c.maxImpact
	}
	return a.carryOut(ctx, changes, planning)
}

// requireSaved fails a change unless it is the one that was saved.
// One that has nothing left to do passes, so that a job can run again after it was cut short.
func (ch *change) requireSaved(saved *planfilev1.PlanFile_Change) {
	if client.ReasonOf(ch.err) == client.EtagMismatch {
		ch.err = errPlanChanged("the cluster no longer has the etag that its file gave")
	}
	if ch.err != nil || ch.send == nil {
		return
	}
	if how := difference(saved, ch.update.Current.GetUid(), ch.plan); how != "" {
		ch.err = errPlanChanged(how)
	}
}

func errPlanChanged(how string) error {
	return &client.Error{Code: codes.Aborted, Reason: client.PlanChanged, Message: "this is not the plan that was saved: " + how}
}

// difference says how a fresh plan for the record with a uid differs from the saved one; "" if it does not.
func difference(saved *planfilev1.PlanFile_Change, uid string, fresh *slipwayv1.Plan) string {
	was := saved.GetPlan()
	switch {
	case saved.GetUid() == "" && uid != "":
		return "Slipway has a record of the cluster now, and had none then"
	case saved.GetUid() != uid:
		return "the cluster that it was made for is gone"
	case client.IsEmptyPlan(was):
		return "the cluster needed no change then"
	case !client.SamePlan(was, fresh) || !slices.EqualFunc(was.GetRepairs(), fresh.GetRepairs(), func(x, y *slipwayv1.Step) bool { return proto.Equal(x, y) }):
		return "it would now make other changes"
	case fresh.GetEvictsPods() && !was.GetEvictsPods():
		return "it would now evict pods"
	case len(breaks.New(was.GetFindings(), fresh.GetFindings())) > 0:
		return "it would now break more inside the cluster"
	case notInspected(fresh) && !notInspected(was):
		return "the cluster cannot be inspected now"
	default:
		return ""
	}
}
