package cli

import (
	"bytes"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

func (a *app) exportCommand() *cobra.Command {
	var (
		filter              string
		withGKE, withCopies bool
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
					if c, err = a.api.Clusters.GetCluster(cmd.Context(), &slipwayv1.GetClusterRequest{Name: c.GetName()}); err != nil { // a list leaves out what was observed
						return err
					}
					c.Spec = field.Merge(observedGKE(c), c.GetSpec())
				}
				if withCopies {
					c.Spec = withCopiedValues(c)
				} else if len(c.GetSuccessions()) > 0 {
					a.errs.Line("Note: %s has pools that were copied from others. To create it anew from a file, export it --with-copies.", shortName(c.GetName()))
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
	cmd.Flags().BoolVar(&withGKE, "with-gke", false, "add the gke fields that GKE has, so that applying the file, which takes an admin, manages those too")
	cmd.Flags().BoolVar(&withCopies, "with-copies", false, "write out what pools have copied from those that they replaced, so that the file stands alone")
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
	paths := field.Set{field.Spec.Child("gke")}
	var blocks field.Set // GKE shows the block of a pool's range there; in a spec it asks for a new range
	for _, pool := range c.GetSpec().GetNodePools() {
		gke := field.Pool(pool.GetName()).Child("gke")
		paths, blocks = append(paths, gke), append(blocks, gke.Child("networkConfig.podIpv4CidrBlock"))
	}
	return field.Overlay(field.Overlay(nil, c.GetStatus().GetObserved(), paths), nil, blocks)
}

// withCopiedValues returns a cluster's own spec with each successor written out in full.
func withCopiedValues(c *slipwayv1.Cluster) *slipwayv1.ClusterSpec {
	var copied, replaces field.Set
	for _, s := range c.GetSuccessions() {
		for _, part := range []*slipwayv1.NodePool{s.GetDefaults(), s.GetOverrides()} {
			if part != nil {
				copied = append(copied, field.Leaves(&slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{part}})...)
			}
		}
		if c.GetClass() == "" { // else it keeps the class's pool out
			replaces = append(replaces, field.Pool(s.GetPool()).Child("replaces"))
		}
	}
	return field.Overlay(field.Overlay(c.GetSpec(), c.GetEffectiveSpec(), copied), nil, replaces)
}
