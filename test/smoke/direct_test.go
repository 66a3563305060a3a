package smoke

import (
	"fmt"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/plan"
)

// send makes a write through Google's client, past the server and its planner, and
// waits for its end. It returns GKE's refusal or failure; no answer at all ends the test.
func (c subject) send(request proto.Message) *cluster.CallError {
	c.Helper()
	var reply cluster.Reply
	c.repeatUntil(func() bool {
		reply = c.google.Write(c.ctx, c.name, cluster.Write{Step: plan.Step{Request: plan.Request{GKE: request}}, Deadline: time.Now().Add(2 * time.Minute)})
		return reply.Err == nil || reply.Err.Kind != cluster.Busy
	})
	if err := reply.Err; err != nil {
		if err.Kind == cluster.Unanswered && !err.Internal {
			c.Fatal(err)
		}
		return err
	}
	var polled cluster.Polled
	c.repeatUntil(func() bool {
		if polled = c.google.Poll(c.ctx, c.name, cluster.Poll{Operation: reply.Operation.Name}); polled.Err != nil && polled.Err.Lasting() {
			c.Fatal(polled.Err)
		}
		return polled.Operation.Done
	})
	return polled.Operation.Err
}

// repeatUntil polls, as GKE gives no signal.
func (c subject) repeatUntil(done func() bool) {
	c.Helper()
	for pause := 10 * time.Millisecond; !done(); pause = min(2*pause, 10*time.Second) {
		select {
		case <-c.ctx.Done():
			c.Fatal(c.ctx.Err())
		case <-time.After(pause):
		}
	}
}

// create makes the subject's cluster, which the session deletes at its end.
func (c subject) create(g *pb.Cluster) {
	c.Helper()
	g.Name = c.name.Cluster
	if err := c.send(&pb.CreateClusterRequest{Parent: c.name.Parent(), Cluster: g}); err != nil {
		c.Fatal(err)
	}
}

func (c subject) update(u *pb.ClusterUpdate) *cluster.CallError {
	c.Helper()
	return c.send(&pb.UpdateClusterRequest{Name: c.name.String(), Update: u})
}

func (c subject) createPool(pool *pb.NodePool) *cluster.CallError {
	c.Helper()
	return c.send(&pb.CreateNodePoolRequest{Parent: c.name.String(), NodePool: pool})
}

func (c subject) poolInGKE(name string) *pb.NodePool {
	c.Helper()
	for _, pool := range c.inGKE().GetNodePools() {
		if pool.GetName() == name {
			return pool
		}
	}
	return nil
}

// answer notes what GKE made of a request, and what it shows afterwards.
func (c subject) answer(question string, err *cluster.CallError, shows string, args ...any) {
	c.Helper()
	if err != nil {
		c.note(question, "refused: %q", err.Message)
	} else {
		c.note(question, "accepted; "+shows, args...)
	}
}

func (c subject) note(question, format string, args ...any) {
	c.Helper()
	line := question + ": " + fmt.Sprintf(format, args...)
	c.Log(line)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answers = append(c.answers, line)
}
