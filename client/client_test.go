package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/tools/devtest"
)

func TestMain(m *testing.M) {
	if err := devtest.Main(m, "--op-time", "700ms", "--apply", "../examples/quickstart.yaml"); err != nil {
		log.Fatal(err)
	}
}

// A project is a test's own part of the server.
type project struct {
	*testing.T
	*client.Client
	id string
}

func newProject(t *testing.T) project {
	t.Parallel()
	c, err := client.New(os.Getenv("SLIPWAY_SERVER"), client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return project{t, c, "p-" + uuid.NewString()[:8]}
}

func (p project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p project) plan(id, machineType string) *client.Change {
	p.Helper()
	change, err := p.Plan(p.Context(), &slipwayv1.UpdateClusterRequest{Cluster: &slipwayv1.Cluster{
		Name: "projects/" + p.id + "/locations/europe-west1/clusters/" + id, DeletionProtection: new(false),
		Spec: &slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{{Name: "web", MachineType: machineType}}},
	}})
	p.must(err)
	return change
}

func (p project) apply(change *client.Change) *longrunningpb.Operation {
	p.Helper()
	operation, err := p.Apply(p.Context(), change)
	p.must(err)
	return operation
}

func (p project) wait(operation *longrunningpb.Operation) *slipwayv1.Cluster {
	p.Helper()
	cluster, err := p.Wait(p.Context(), operation, nil)
	p.must(err)
	return cluster
}

func TestAChangeIsAppliedOnceWithConsentAndAsPlanned(t *testing.T) {
	p := newProject(t)
	create := p.plan("shop", "e2-standard-4")
	first := p.apply(create)
	if again := p.apply(create); again.GetName() != first.GetName() {
		t.Errorf("applying twice made %s and %s", first.GetName(), again.GetName())
	}
	p.wait(first)
	if same := p.plan("shop", "e2-standard-4"); !client.IsEmptyPlan(same.Plan) || same.Current == nil {
		t.Errorf("the same again plans %v", same.Plan)
	}

	larger, largest := p.plan("shop", "e2-standard-8"), p.plan("shop", "e2-standard-16")
	_, err := p.Apply(t.Context(), larger)
	if client.ReasonOf(err) != client.ImpactExceeded || status.Code(err) != codes.FailedPrecondition {
		t.Fatalf("without consent: %v", err)
	}
	larger.Request.MaxImpact, largest.Request.MaxImpact = slipwayv1.Plan_RECREATE_NODES, slipwayv1.Plan_RECREATE_NODES
	p.wait(p.apply(larger))
	if _, err := p.Apply(t.Context(), largest); client.ReasonOf(err) != client.PlanChanged {
		t.Errorf("a plan from before another change: %v", err)
	}
}

func TestAChangeSurvivesOnlyThoseOthersThatLeaveItsPlanAlone(t *testing.T) {
	p := newProject(t)
	cluster := p.wait(p.apply(p.plan("shop", "")))
	for i, c := range []struct {
		meanwhile *slipwayv1.Cluster
		want      client.Reason
	}{
		{&slipwayv1.Cluster{Annotations: map[string]string{"ticket": "4711"}}, ""},
		// This needs no step, and the whole spec would undo it.
		{&slipwayv1.Cluster{Spec: &slipwayv1.ClusterSpec{ReleaseChannel: cluster.GetStatus().GetObserved().GetReleaseChannel()}}, client.PlanChanged},
	} {
		whole := &slipwayv1.Cluster{Name: cluster.GetName(), Spec: cluster.GetSpec()}
		whole.Spec.Labels = map[string]string{"round": fmt.Sprint(i)}
		change, err := p.Plan(t.Context(), &slipwayv1.UpdateClusterRequest{Cluster: whole, UpdateMask: client.WholeSpec()})
		p.must(err)
		c.meanwhile.Name = cluster.GetName()
		other, err := p.Clusters.UpdateCluster(t.Context(), &slipwayv1.UpdateClusterRequest{Cluster: c.meanwhile})
		p.must(err)
		p.wait(other)
		operation, err := p.Apply(t.Context(), change)
		if client.ReasonOf(err) != c.want {
			t.Fatalf("after %v: %v", c.meanwhile, err)
		}
		if err == nil && p.wait(operation) != nil && p.apply(change).GetName() != operation.GetName() {
			t.Error("applying it again made another operation")
		}
	}
}

func TestWaitReportsProgressAndTheOutcome(t *testing.T) {
	p := newProject(t)
	var percents []int32
	cluster, err := p.Wait(t.Context(), p.apply(p.plan("shop", "")), func(m *slipwayv1.OperationMetadata) { percents = append(percents, m.GetProgressPercent()) })
	p.must(err)
	if cluster.GetStatus().GetEndpoint() == "" || percents[0] != 0 || percents[len(percents)-1] != 100 {
		t.Errorf("progress %v, and then %v", percents, cluster)
	}

	held := p.plan("shop", "e2-standard-8")
	held.Request.MaxImpact, held.Request.NotBefore = slipwayv1.Plan_RECREATE_NODES, cluster.GetCreateTime()
	held.Request.NotBefore.Seconds += 3600
	operation := p.apply(held)
	if !client.IsHeld(operation) {
		t.Errorf("not held: %v", operation)
	}
	ctx, stop := context.WithCancel(t.Context())
	if _, err := p.Wait(ctx, operation, func(*slipwayv1.OperationMetadata) { stop() }); !errors.Is(err, context.Canceled) {
		t.Errorf("after its context ended: %v", err)
	}
	_, err = p.Operations.CancelOperation(t.Context(), &longrunningpb.CancelOperationRequest{Name: operation.GetName()})
	p.must(err)
	if _, err := p.Wait(t.Context(), operation, nil); client.ReasonOf(err) != client.Cancelled || errors.Is(err, context.Canceled) {
		t.Errorf("after it was cancelled: %v", err)
	}

	operation, err = p.Clusters.DeleteCluster(t.Context(), &slipwayv1.DeleteClusterRequest{Name: cluster.GetName()})
	p.must(err)
	if left := p.wait(operation); left != nil {
		t.Errorf("a deletion ended with %v", left)
	}
}

func TestIteratorsCrossPages(t *testing.T) {
	p := newProject(t)
	want := []string{"a", "b", "c", "d", "e"}
	for _, id := range want {
		p.apply(p.plan(id, ""))
	}
	idOf := func(name string) string { return name[strings.LastIndex(name, "/")+1:] }

	request := &slipwayv1.ListClustersRequest{Filter: fmt.Sprintf("project = %q", p.id), PageSize: 2}
	clusters := p.ListClusters(t.Context(), request)
	for range 2 { // an iterator can be used again
		var got []string
		for cluster, err := range clusters {
			p.must(err)
			got = append(got, idOf(cluster.GetName()))
		}
		if !slices.Equal(got, want) || request.GetPageToken() != "" {
			t.Errorf("clusters %v, and the request is now %v", got, request)
		}
	}

	var got []string
	events := &slipwayv1.ListEventsRequest{Filter: fmt.Sprintf(`cluster = "projects/%s/*" AND type = OPERATION_SUCCEEDED`, p.id), PageSize: 2}
	for page, err := range p.FollowEvents(t.Context(), events) {
		p.must(err)
		for _, event := range page.GetEvents() {
			got = append(got, idOf(event.GetCluster()))
		}
		if len(got) >= len(want) {
			break
		}
	}
	var sizes []int
	for page, err := range p.Events(t.Context(), events) {
		p.must(err)
		sizes = append(sizes, len(page.GetEvents()))
	}
	if slices.Sort(got); !slices.Equal(got, want) || !slices.Equal(sizes, []int{2, 2, 1, 0}) {
		t.Errorf("followed %v, and then listed pages of %v", got, sizes)
	}

	var errs []client.Reason
	for _, err := range p.ListOperations(t.Context(), &longrunningpb.ListOperationsRequest{Filter: "colour = red"}) {
		errs = append(errs, client.ReasonOf(err))
	}
	if !slices.Equal(errs, []client.Reason{client.InvalidRequest}) {
		t.Errorf("a bad filter yields %v", errs)
	}
}

func TestTheReasonsAreTheServers(t *testing.T) {
	reasonsIn := func(file string) []string {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile(`\w+ +Reason = "\w+"`).FindAllString(string(source), -1)
	}
	if got, want := reasonsIn("reason.go"), reasonsIn("../internal/fault/fault.go"); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestItBuildsWithoutTheServersDependencies(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	allowed := regexp.MustCompile(`^(github.com/slipway/slipway/(client|gen/slipway/(signin/)?v1)$|cloud.google.com/go/longrunning/autogen/longrunningpb$|` +
		`google.golang.org/(grpc|protobuf|genproto/googleapis/(api|rpc))|golang.org/x/(net|sys|text)/|` +
		`github.com/(google/uuid|grpc-ecosystem/grpc-gateway|planetscale/vtprotobuf))`)
	for path := range strings.FieldsSeq(string(out)) {
		if !allowed.MatchString(path) {
			t.Errorf("it imports %s", path)
		}
	}
}
