package change

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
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
			group.Go(func() error {
				ctx, cancel := context.WithTimeout(ctx, releaseLease)
				defer cancel()
				release := &changev1.Change{Verb: changev1.Change_RELEASE, Cluster: hold.ClusterName, OperationId: hold.OperationID}
				if _, err := d.Submit(ctx, release, admission.Actor{Name: cluster.SystemActor}, config()); err != nil {
					return fmt.Errorf("%s: %w", cluster.OperationName(hold.OperationID), err)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
}
