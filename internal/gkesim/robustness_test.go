package gkesim_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/slipway/slipway/internal/gkesim"
)

// A scribbler fills requests with values that are nearly, but often not quite, right.
type scribbler struct{ *rand.Rand }

func pick[T any](s scribbler, from ...T) T { return from[s.IntN(len(from))] }

func scribble[M proto.Message](s scribbler, m M, fields int) M {
	s.message(m.ProtoReflect(), fields)
	return m
}

func (s scribbler) message(m protoreflect.Message, count int) {
	fields := m.Descriptor().Fields()
	for range min(count, fields.Len()) {
		switch field := fields.Get(s.IntN(fields.Len())); {
		case field.IsMap():
			entries := m.Mutable(field).Map()
			entries.Set(s.value(field.MapKey(), protoreflect.Value{}).MapKey(), s.value(field.MapValue(), entries.NewValue()))
		case field.IsList():
			list := m.Mutable(field).List()
			list.Append(s.value(field, list.NewElement()))
		default:
			m.Set(field, s.value(field, m.NewField(field)))
		}
	}
}

func (s scribbler) value(field protoreflect.FieldDescriptor, zero protoreflect.Value) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.MessageKind:
		s.message(zero.Message(), s.IntN(4))
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(s.IntN(2) == 0)
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(pick[protoreflect.EnumNumber](s, 0, 1, 2, 3, 99))
	case protoreflect.Int32Kind:
		return protoreflect.ValueOfInt32(pick[int32](s, -1, 0, 1, 32, 1<<31-1))
	case protoreflect.Int64Kind:
		return protoreflect.ValueOfInt64(pick[int64](s, -1, 0, 1, 32, 1<<62))
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(pick(s, "", "main", "-", "/", "/20", "/32", "0.0.0.0/0", "::/0", "10.0.0.0/16", "1.35", "03:00", "europe-west1-b", "FREQ=DAILY"))
	default:
	}
	return zero
}

// Odd requests, from several clients at once and on clusters with parts missing, get an answer:
// the simulator neither crashes nor blames itself.
func TestScribbledRequests(t *testing.T) {
	w := start(t, gkesim.Options{Quotas: gkesim.Quotas{WritesPerMinute: gkesim.Unlimited}})
	var clients sync.WaitGroup
	for seed := range uint64(4) {
		clients.Go(func() {
			s := scribbler{rand.New(rand.NewPCG(seed, 0))}
			id := fmt.Sprint("c", seed)
			name := region + "/clusters/" + id
			for range 100 {
				w.RemoveCluster(name)
				c := scribble(s, w.cluster(``), s.IntN(6))
				c.Name = id
				if _, err := w.gke.CreateCluster(w.ctx, &pb.CreateClusterRequest{Parent: region, Cluster: c}); err != nil || s.IntN(3) == 0 {
					if err := w.PutCluster(name, c); err != nil {
						t.Error(err)
					}
				}
				w.scribbleOn(s, name)
				w.Advance(time.Hour)
			}
		})
	}
	clients.Wait()
	accepted := 0
	for _, call := range w.Calls() {
		if call.Code == codes.Unknown || call.Code == codes.Internal {
			t.Errorf("%s %v: %s", call.Method, call.Request, call.Message)
		} else if call.Operation != "" {
			accepted++
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d writes were accepted, so little was tried", accepted)
	}
}

// scribbleOn leaves the verdicts to the call log.
func (w *world) scribbleOn(s scribbler, name string) {
	for range 4 {
		_, _ = w.gke.UpdateCluster(w.ctx, &pb.UpdateClusterRequest{Name: name, Update: scribble(s, &pb.ClusterUpdate{}, 1)})
		update := scribble(s, &pb.UpdateNodePoolRequest{}, 1)
		update.Name = name + "/nodePools/main"
		_, _ = w.gke.UpdateNodePool(w.ctx, update)
	}
	_, _ = w.gke.CreateNodePool(w.ctx, &pb.CreateNodePoolRequest{Parent: name, NodePool: scribble(s, &pb.NodePool{Name: "extra"}, 3)})
	policy := &pb.MaintenancePolicy{
		Window: scribble(s, &pb.MaintenanceWindow{}, 2), ResourceVersion: w.Cluster(name).GetMaintenancePolicy().GetResourceVersion(),
	}
	_, _ = w.gke.SetMaintenancePolicy(w.ctx, &pb.SetMaintenancePolicyRequest{Name: name, MaintenancePolicy: policy})
	_, _ = w.gke.ListClusters(w.ctx, &pb.ListClustersRequest{Parent: region})
}

// Listing one project must cost the same however many others there are.
func BenchmarkListProject(b *testing.B) {
	for _, projects := range []int{1, 100} {
		b.Run(fmt.Sprint(projects*100, " clusters"), func(b *testing.B) {
			w := serve(b, gkesim.Options{})
			for i := range projects * 100 {
				_, err := w.gke.CreateCluster(w.ctx, &pb.CreateClusterRequest{
					Parent:  fmt.Sprintf("projects/p%d/locations/europe-west1", i/100),
					Cluster: w.cluster(fmt.Sprintf(`"name": "c%d", "nodePools": [{"name": "a"}, {"name": "b"}]`, i)),
				})
				must(b, err)
			}
			for b.Loop() {
				reply, err := w.gke.ListClusters(w.ctx, &pb.ListClustersRequest{Parent: "projects/p0/locations/-"})
				must(b, err)
				equal(b, "clusters", len(reply.Clusters), 100)
			}
		})
	}
}
