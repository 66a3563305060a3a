package cli

import (
	"bytes"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) exportCommand() *cobra.Command {
	var (
		filter  string
		withGKE bool
	)
	cmd := &cobra.Command{
		Use:               "export [CLUSTER...]",
		Short:             "Print clusters as files that apply with no change",
		Example:           "  slipway export payments > payments.yaml",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			clusters, err := a.selectClusters(cmd.Context(), args, filter)
			if err != nil {
				return err
			}
			documents := make([][]byte, len(clusters))
			for i, c := range clusters {
				if withGKE {
					if c, err = a.clusters.GetCluster(cmd.Context(), &slipwayv1.GetClusterRequest{Name: c.GetName()}); err != nil { // a list leaves out what was observed
						return err
					}
					c.Spec = field.Merge(observedGKE(c), c.GetSpec())
				}
				if documents[i], err = protojson.Marshal(writable(c)); err != nil {
					return err
				}
			}
			switch {
			case a.output != formatJSON:
				return a.data.YAML(documents...)
			case len(args) == 1:
				return a.data.JSON(documents[0])
			default:
				return a.data.JSON(slices.Concat([]byte("["), bytes.Join(documents, []byte(",")), []byte("]")))
			}
		},
	}
	cmd.Flags().StringVar(&filter, "filter", "", filterUsage)
	cmd.Flags().BoolVar(&withGKE, "with-gke", false, "add the gke fields that GKE has, so that applying the file manages those too")
	return cmd
}

// writable returns the fields of a cluster that belong in its file.
func writable(c *slipwayv1.Cluster) *slipwayv1.Cluster {
	return &slipwayv1.Cluster{
		Name: c.GetName(), Team: c.GetTeam(), Annotations: c.GetAnnotations(), Class: c.GetClass(), Ttl: c.GetTtl(),
		DeletionProtection: c.DeletionProtection, DriftPolicy: c.GetDriftPolicy(), Spec: c.GetSpec(),
	}
}

// observedGKE returns a spec with only the `gke` fields that were last read, of the cluster and the pools in its own spec.
func observedGKE(c *slipwayv1.Cluster) *slipwayv1.ClusterSpec {
	observed := c.GetStatus().GetObserved()
	s, pools := &slipwayv1.ClusterSpec{Gke: observed.GetGke()}, spec.PoolsByName(observed)
	for _, pool := range c.GetSpec().GetNodePools() {
		s.NodePools = append(s.NodePools, &slipwayv1.NodePool{Name: pool.GetName(), Gke: pools[pool.GetName()].GetGke()})
	}
	return s
}
