package explore

import (
	"context"
	"path"
	"strings"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// readLag is a little less than Slipway allows for.
const readLag = 1400 * time.Millisecond

// wire is what goes wrong between Slipway and the simulator that the simulator's own faults do not cover.
type wire struct {
	// denials is how many more reads say that there is no cluster, in the list too.
	denials int
	denying bool

	// While lagging, a read soon after one of our writes has ended repeats the last one.
	lagging  bool
	lastRead *pb.Cluster
	readAt   time.Time
	endedAt  time.Time

	// With delayNext, the next write times out, and lands later all the same.
	delayNext bool
	late      lateWrite
}

type lateWrite struct {
	at      time.Time
	by      *worker
	intent  *request
	method  string
	request proto.Message
}

// call carries each call of the Container API.
func (w *world) call(ctx context.Context, method string, request, reply proto.Message) error {
	method = path.Base(method)
	k, _ := ctx.Value(workerKey{}).(*worker)
	if k == nil || method == "GetServerConfig" { // the latter comes from a goroutine of its own
		return w.read(ctx, method, request, reply)
	}
	if !k.point() {
		return status.Error(codes.Unavailable, errDead.Error())
	}
	if err := ctx.Err(); err != nil {
		return status.FromContextError(err).Err()
	}
	defer k.point()
	switch isRead := strings.HasPrefix(method, "Get") || strings.HasPrefix(method, "List"); {
	case isRead:
		return w.read(ctx, method, request, reply)
	case w.delayNext && w.late.at.IsZero():
		w.tell("  %s times out", describe(method, request))
		w.delayNext, w.writes, w.late = false, w.writes+1, lateWrite{time.Now().Add(4 * time.Second), k, k.intent, method, request}
		return status.Error(codes.DeadlineExceeded, "no answer")
	default:
		return w.write(k, k.intent, method, request, reply)
	}
}

func (w *world) read(ctx context.Context, method string, request, reply proto.Message) error {
	if method == "GetCluster" {
		if w.denying = w.denials > 0; w.denying {
			w.denials--
			return status.Error(codes.NotFound, "Not found.")
		}
		if w.lagging && w.lastRead != nil && w.readAt.Before(w.endedAt) && time.Since(w.endedAt) < readLag {
			proto.Merge(reply, w.lastRead)
			return nil
		}
		w.lastRead = nil
	}
	if err := w.sim.Invoke(ctx, method, request, reply); err != nil {
		return err
	}
	switch reply := reply.(type) {
	case *pb.Cluster:
		if w.readAt = time.Now(); w.lagging {
			w.lastRead = proto.CloneOf(reply)
		}
	case *pb.Operation:
		w.endedAt, _ = time.Parse(time.RFC3339Nano, reply.GetEndTime())
	case *pb.ListClustersResponse:
		if w.denying && len(reply.GetClusters()) > 0 && !strings.HasSuffix(request.(*pb.ListClustersRequest).GetParent(), "-") {
			reply.Clusters = nil
			w.deceive()
		}
	}
	return nil
}

func (w *world) write(k *worker, intent *request, method string, request, reply proto.Message) error {
	before, started := w.inGKE(), len(w.sim.Operations())
	err := w.sim.Invoke(w.ctx, method, request, reply)
	w.writes, w.lastWrite = w.writes+1, time.Now()
	if ops := w.sim.Operations(); len(ops) > started {
		w.tell("  GKE accepts %s for %s", describe(method, request), intent.id)
		w.checkWrite(k, intent, request, before, ops)
	} else {
		w.tell("  GKE refuses %s: %s", describe(method, request), status.Code(err))
	}
	return err
}

func (w *world) landLateWrite() {
	if late := w.late; !late.at.IsZero() && !late.at.After(time.Now()) {
		if w.late = (lateWrite{}); late.method == "CreateCluster" && late.intent.created != "" {
			return // a real creation takes minutes, so the repeat still has the name
		}
		_ = w.write(late.by, late.intent, late.method, late.request, &pb.Operation{})
		w.surprises++
	}
}

func describe(method string, request proto.Message) string {
	switch r := request.(type) {
	case *pb.CreateNodePoolRequest:
		return method + " " + r.GetNodePool().GetName()
	case interface{ GetName() string }:
		_, pool, _ := strings.Cut(r.GetName(), "/nodePools/")
		return strings.TrimSpace(method + " " + pool)
	default:
		return method
	}
}
