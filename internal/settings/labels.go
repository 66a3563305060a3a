package settings

import (
	"cmp"
	"maps"
	"regexp"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

const (
	// OwnerLabel is the cluster label that holds the uid of Slipway's record.
	OwnerLabel = "slipway-uid"
	// maxLabels is GKE's limit. On a cluster, OwnerLabel takes one of them.
	maxLabels = 64
)

var (
	// Labels is the cluster's Google Cloud labels.
	Labels     = spec.ClusterField("labels")
	poolLabels = spec.PoolField("resourceLabels")

	labelKey   = spec.NewFormat(`[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}`, "use 1 to 63 lowercase letters, digits, `_` and `-`, starting with a letter")
	labelValue = spec.NewFormat(`[\p{Ll}\p{Lo}\p{N}_-]{0,63}`, "use up to 63 lowercase letters, digits, `_` and `-`")
	// The labels of Google's services, Terraform and Config Connector.
	toolLabel = regexp.MustCompile(`^(goog-|cnrm-|managed-by-cnrm$)`)
)

var labelsSetting = &clusterSetting{
	Title: "the labels", Fields: fields{Labels}, Owns: fields{Labels},
	Rules: rules{{Field: Labels, Check: func(c spec.Checker) {
		checkLabels(c, c.Cluster.GetLabels(), maxLabels-1)
		if _, ok := c.Cluster.GetLabels()[OwnerLabel]; ok {
			c.At(c.Here().Key(OwnerLabel)).Refusef("Slipway marks its clusters with this label: use another key")
		}
	}}},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		s.Labels = maps.Clone(c.GetResourceLabels())
		delete(s.Labels, OwnerLabel)
	},
	Derive:        func(d *clusterDerivation) { dropToolLabels(d.Spec.Labels) },
	AlwaysCreated: true,
	Create:        func(c *clusterCreation) { c.GKE.ResourceLabels = withOwner(c.Spec.GetLabels(), c.UID) },
	Carry:         func(s *clusterInheritance) { s.Carried.Labels = s.Observed.GetLabels() },
	Change:        setLabels,
	Upkeep: func(e *clusterEdit) {
		if e.Last == nil && e.UID != "" && e.GKE.GetResourceLabels()[OwnerLabel] != e.UID && !e.Live.Projected() {
			setLabels(e)
			e.Last.Description = "Label the cluster as Slipway's"
		}
	},
}

var poolLabelsSetting = &poolSetting{
	Title: "the Google Cloud labels", Fields: fields{poolLabels}, Owns: fields{poolLabels}, Impact: recreateNodes,
	Rules: rules{{Field: poolLabels, Check: func(c spec.Checker) {
		checkLabels(c, c.Pool.GetResourceLabels(), maxLabels)
		for _, key := range spec.KeysWhere(c.Pool.GetResourceLabels(), func(key string) bool { return strings.HasPrefix(key, "goog-gke-") }) {
			c.At(spec.Entry(c.Here(), key)).Refusef("GKE sets the goog-gke- labels itself: remove it")
		}
	}}},
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		s.ResourceLabels = g.GetConfig().GetResourceLabels()
	},
	Derive: func(d *poolDerivation) { dropToolLabels(d.Spec.ResourceLabels) },
	Create: func(c *poolCreation) { c.GKE.Config.ResourceLabels = c.Spec.GetResourceLabels() },
	Change: func(e *poolEdit) {
		e.Add(&containerpb.UpdateNodePoolRequest{ResourceLabels: &containerpb.ResourceLabels{Labels: e.Target.GetResourceLabels()}})
	},
}

func checkLabels(c spec.Checker, labels map[string]string, most int) {
	c.Entries(labels, labelKey, labelValue)
	if len(labels) > most {
		c.Refusef("there are %d labels: keep at most %d", len(labels), most)
	}
}

func dropToolLabels(labels map[string]string) {
	maps.DeleteFunc(labels, func(key, _ string) bool { return toolLabel.MatchString(key) })
}

// withOwner returns the labels with OwnerLabel, unless uid is empty.
func withOwner(labels map[string]string, uid string) map[string]string {
	if uid == "" {
		return labels
	}
	out := map[string]string{OwnerLabel: uid}
	maps.Copy(out, labels)
	return out
}

func setLabels(e *clusterEdit) {
	labels := withOwner(e.Target.GetLabels(), cmp.Or(e.UID, e.GKE.GetResourceLabels()[OwnerLabel]))
	if len(labels) > maxLabels {
		e.Refusef(fault.InvalidSpec, Labels.Path(), "with other people's and Slipway's own, the cluster would have %d labels: GKE takes %d, so remove some", len(labels), maxLabels)
	}
	e.Add(&containerpb.SetLabelsRequest{ResourceLabels: labels, LabelFingerprint: e.GKE.GetLabelFingerprint()})
}

// Abandonment returns the plan that takes Slipway's label off a cluster.
func Abandonment(name spec.Name, live plan.Live) plan.Plan {
	labels := maps.Clone(live.Cluster.GetResourceLabels())
	if _, ok := labels[OwnerLabel]; !ok {
		return plan.Plan{}
	}
	delete(labels, OwnerLabel)
	return plan.Plan{Steps: []plan.Step{{
		Key: "abandon", Description: "Remove Slipway's label from the cluster", Impact: inPlace,
		Request: plan.Request{GKE: &containerpb.SetLabelsRequest{Name: name.String(), ResourceLabels: labels, LabelFingerprint: live.Cluster.GetLabelFingerprint()}},
	}}}
}
