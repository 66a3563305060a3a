package change

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/store"
)

const (
	releaseBatch       = 16
	releaseParallelism = 4
	// releaseLease is how soon a release is tried again if its worker dies or fails. It only
	// saves work: two workers that release one operation meet at its cluster's lock.
	releaseLease = 15 * time.Second
)

// ReleaseDue looks at the held operations that are due, until none is. Every replica may call it.
func (d *Door) ReleaseDue(ctx context.Context, config func() *admission.Config) error {
	for {
		due, err := d.store.TakeDueHolds(ctx, releaseBatch, releaseLease)
		if err != nil || len(due) == 0 {
			return err
		}
		var group errgroup.Group
		group.SetLimit(releaseParallelism)
		for _, hold := range due {
			group.Go(func() error { return d.release(ctx, hold, config()) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
}

func (d *Door) release(ctx context.Context, hold store.HoldKey, config *admission.Config) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", cluster.OperationName(hold.OperationID), err)
		}
	}()
	defer recoverTo(&err)
	ctx, cancel := context.WithTimeout(ctx, releaseLease+gke.InspectionTimeout)
	defer cancel()
	change := &changev1.Change{Verb: changev1.Change_RELEASE, Cluster: hold.ClusterName, OperationId: hold.OperationID}
	_, err = d.Submit(ctx, change, admission.Actor{Name: cluster.SystemActor}, config)
	if errors.Is(err, rollout.ErrNotNow) { // it is about to be withdrawn
		return nil
	}
	return err
}
