//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/store"
)

// fill makes the clusters from one number up to another, several times sooner than create does. The real
// decisions and passes make each one in the simulator, but in this process, and it is stored once, when it is done.
func (r *rig) fill(ctx context.Context, from, to int) error {
	db, err := store.Open(ctx, r.databaseURL, store.Options{})
	if err != nil {
		return err
	}
	defer db.Close()
	direct := func(ctx context.Context, method string, request, reply any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
		in, _ := request.(proto.Message)
		out, _ := reply.(proto.Message)
		return r.sim.Invoke(ctx, method, in, out)
	}
	client, err := gke.Connect(ctx, gke.Options{Simulator: r.simAddr, DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(direct)}, Transport: r.sim.Transport()})
	if err != nil {
		return err
	}
	defer client.Close()
	runner := reconcile.NewRunner(client, slog.New(slog.DiscardHandler), reconcile.Options{})

	projects, ctx := errgroup.WithContext(ctx)
	projects.SetLimit(3)
	for first := from; first < to; first += perProject {
		projects.Go(func() error {
			r.sim.ClearCalls() // or their log would outgrow the clusters
			return db.Update(ctx, func(tx *store.Tx) error {
				for i := first; i < min(first+perProject, to); i++ {
					if err := createAndStore(ctx, runner, tx, i); err != nil {
						return fmt.Errorf("%s: %w", clusterName(i), err)
					}
				}
				return nil
			})
		})
	}
	return projects.Wait()
}

func createAndStore(ctx context.Context, runner *reconcile.Runner, tx *store.Tx, i int) error {
	config := &admission.Config{}
	change := &changev1.Change{Verb: changev1.Change_CREATE, Cluster: clusterName(i), Patch: createRequest(i).GetCluster()}
	facts := admission.Facts{UID: uuid.NewString(), OperationID: uuid.Must(uuid.NewV7()).String()}
	decision, err := admission.Decide(nil, change, admission.Actor{Name: "anonymous", Anonymous: true}, config, facts, time.Now())
	if err != nil {
		return err
	}
	life := &unstored{Record: decision.Record, Events: decision.Events}
	for len(life.Ended) == 0 && err == nil { // GKE's operation is done by the next call
		_, err = runner.Pass(ctx, life, facts.UID)
		err = cmp.Or(err, ctx.Err())
	}
	if err != nil {
		return err
	}
	record, op := life.Record, life.Ended[0]
	if op.Error != nil {
		return errors.New(op.Error.GetMessage())
	}
	return errors.Join(
		tx.Insert(ctx, record), tx.AddRevision(ctx, record, op), tx.InsertOperation(ctx, op), tx.AddEvents(ctx, record.UID(), life.Events),
		tx.SaveActual(ctx, record, config.Judge(record.Resource, record.Status.GetObserved()), life.Due),
	)
}

// unstored is all that has become of one record. It implements reconcile.Records.
type unstored cluster.Outcome

func (u *unstored) Begin(context.Context, string) (*cluster.Record, error) { return u.Record, nil }

func (*unstored) ReserveSlot(context.Context, string, time.Duration, int) (time.Duration, error) {
	return 0, nil
}

func (u *unstored) Commit(_ context.Context, c reconcile.Commit) (reconcile.Next, error) {
	*u = unstored(c.After(cluster.Outcome(*u)))
	return reconcile.Next{}, nil
}
