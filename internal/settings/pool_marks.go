package settings

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// A pool's marks are its Kubernetes labels and taints, and its network tags. GKE
// replaces each whole, so an update carries other people's entries along.

const (
	kubernetesName = `[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?`
	maxLabelText   = 1024
)

var (
	nodeLabels  = spec.PoolField("labels")
	taints      = spec.PoolField("taints")
	networkTags = spec.PoolField("networkTags")

	kubernetesKey   = spec.NewFormat(`(`+domainName+`/)?`+kubernetesName, "use up to 63 letters, digits and `-_.`, starting and ending with a letter or digit, after an optional DOMAIN/")
	kubernetesValue = spec.NewFormat(kubernetesName, "use up to 63 letters, digits and `-_.`, starting and ending with a letter or digit")

	systemDomain = regexp.MustCompile(`^([^/]+\.)?(kubernetes\.io|k8s\.io|gke\.io|cloud\.google\.com)/`)
	// These are in those domains, but documented as the user's to set.
	usersKey = regexp.MustCompile(`^(cloud\.google\.com/compute-class$|components\.gke\.io/gke-managed-components$|` +
		`node\.kubernetes\.io/exclude-from-external-load-balancers$|(app|([^/]+\.)?node-restriction)\.kubernetes\.io/)`)
	// GKE is known to put these on a pool itself.
	addedByGKE = regexp.MustCompile(`^(sandbox\.gke\.io/|cloud\.google\.com/gke-|kubernetes\.io/arch$|node\.kubernetes\.io/os$)`)
)

// systemKey reports whether the key of a node label or taint is one of Kubernetes' or GKE's own.
// GKE refuses a request that names one that it manages, and keeps those by itself.
func systemKey(key string) bool {
	return strings.Contains(key, "/") && systemDomain.MatchString(key) && !usersKey.MatchString(key)
}

// warnIfLost warns of a system key that an update leaves out, unless GKE is known to keep it.
func warnIfLost(e *poolEdit, f *spec.Field, key string) {
	if !addedByGKE.MatchString(key) {
		e.Warnf(e.Path(f), "%q is in a domain of Kubernetes or GKE, so it is not sent back, and is lost unless GKE manages it; to keep it, add it to the spec", key)
	}
}

func checkNodeKey(c spec.Checker, key string) {
	switch {
	case strings.HasPrefix(key, sandboxDomain):
		c.Refusef("GKE sets %q itself: remove it, and set `gvisor`", key)
	case systemKey(key):
		c.Warnf("%q is in a domain of Kubernetes or GKE, which may refuse or overwrite it", key)
	}
}

var nodeLabelsSetting = &poolSetting{
	Title: "the Kubernetes labels", Fields: fields{nodeLabels}, Owns: fields{nodeLabels},
	Rules: rules{{Field: nodeLabels, Check: checkNodeLabels}},
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		s.Labels = g.GetConfig().GetLabels()
	},
	Derive: func(d *poolDerivation) {
		maps.DeleteFunc(d.Spec.Labels, func(key, _ string) bool { return systemKey(key) })
	},
	Create: func(c *poolCreation) { c.GKE.Config.Labels = c.Spec.GetLabels() },
	Change: func(e *poolEdit) {
		labels := maps.Clone(e.Target.GetLabels())
		for _, key := range spec.KeysWhere(labels, systemKey) {
			if _, declared := e.DeclaredPool(e.Pool).GetLabels()[key]; !declared {
				warnIfLost(e, nodeLabels, key)
				delete(labels, key)
			}
		}
		e.Add(&containerpb.UpdateNodePoolRequest{Labels: &containerpb.NodeLabels{Labels: labels}})
	},
}

func checkNodeLabels(c spec.Checker) {
	labels, length := c.Pool.GetLabels(), 0
	c.Entries(labels, kubernetesKey, kubernetesValue)
	for _, key := range spec.KeysWhere(labels, systemKey) {
		checkNodeKey(c.At(spec.Entry(c.Here(), key)), key)
	}
	for key, value := range labels {
		length += len(key) + len(value)
	}
	if length > maxLabelText {
		c.Refusef("together they have %d characters: GKE takes %d", length, maxLabelText)
	}
}

var taintsSetting = &poolSetting{
	Title: "the taints", Fields: fields{taints}, Owns: fields{taints},
	Rules: rules{{
		Field: taints, Check: checkTaints, Note: "A new `NO_EXECUTE` taint evicts pods.",
		Normalize: func(p spec.Part) { p.Pool.Taints = spec.SetBy(p.Pool.GetTaints(), taintID) },
	}},
	Enums: func(g *containerpb.NodePool) []protoreflect.Enum {
		return asEnums(mapped(g.GetConfig().GetTaints(), (*containerpb.NodeTaint).GetEffect))
	},
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		s.Taints = mapped(g.GetConfig().GetTaints(), func(t *containerpb.NodeTaint) *slipwayv1.Taint {
			return &slipwayv1.Taint{Key: t.GetKey(), Value: t.GetValue(), Effect: namesake[slipwayv1.Taint_Effect](t.GetEffect())}
		})
	},
	Derive: func(d *poolDerivation) {
		d.Spec.Taints = where(d.Spec.GetTaints(), func(t *slipwayv1.Taint) bool { return !systemKey(t.GetKey()) && t.GetKey() != gpuTaint })
	},
	Create: func(c *poolCreation) { c.GKE.Config.Taints = nodeTaints(c.Spec.GetTaints()) },
	Carry: func(s *poolInheritance) {
		s.Declared.Taints = mergeTaints(s.Carried.GetTaints(), s.Owned.GetTaints(), s.Declared.GetTaints())
	},
	AdjustWant: func(s *poolSubject) {
		// GKE's own taint stays, even if the spec once repeated it.
		owned := where(s.Owned.GetTaints(), func(t *slipwayv1.Taint) bool { return t.GetKey() != gpuTaint || !accelerators.IsSet(s.Got) })
		if s.Want.Taints = mergeTaints(s.Got.GetTaints(), owned, s.Want.GetTaints()); !taints.IsSet(s.Want) {
			s.Remove(taints)
		}
	},
	Change: changeTaints,
}

// taintID returns what tells a taint from the others on a node.
func taintID(t *slipwayv1.Taint) string { return t.GetKey() + ":" + t.GetEffect().String() }

func checkTaints(c spec.Checker) {
	spec.Distinct(c, c.Pool.GetTaints(), "key and effect", taintID)
	for _, t := range c.Pool.GetTaints() {
		if t.GetKey() == "" || t.GetEffect() == 0 {
			c.Refusef("the taint %q needs both a key and an effect: NO_SCHEDULE, PREFER_NO_SCHEDULE or NO_EXECUTE", t.GetKey())
		}
		c.Match(kubernetesKey, t.GetKey())
		c.Match(kubernetesValue, t.GetValue())
		checkNodeKey(c, t.GetKey())
	}
}

func changeTaints(e *poolEdit) {
	among := func(list []*slipwayv1.Taint, t *slipwayv1.Taint) bool {
		return slices.ContainsFunc(list, func(other *slipwayv1.Taint) bool { return proto.Equal(t, other) })
	}
	var sent []*slipwayv1.Taint
	for _, t := range e.Target.GetTaints() {
		if systemKey(t.GetKey()) && !among(e.DeclaredPool(e.Pool).GetTaints(), t) {
			warnIfLost(e, taints, t.GetKey())
		} else {
			sent = append(sent, t)
		}
	}
	d := e.Add(&containerpb.UpdateNodePoolRequest{Taints: &containerpb.NodeTaints{Taints: nodeTaints(sent)}})
	d.Evicts = slices.ContainsFunc(sent, func(t *slipwayv1.Taint) bool {
		return t.GetEffect() == slipwayv1.Taint_NO_EXECUTE && !among(e.Got.GetTaints(), t)
	})
	if d.Evicts {
		e.Warnf(e.Path(taints), "a NO_EXECUTE taint evicts the pods that do not tolerate it, at once")
	}
}

// mergeTaints returns the live taints without those that were ours, and with
// those wanted, in the order of Normalize. The wanted ones must be in that order.
func mergeTaints(live, owned, want []*slipwayv1.Taint) []*slipwayv1.Taint {
	ours := map[string]bool{}
	for _, t := range slices.Concat(owned, want) {
		ours[taintID(t)] = true
	}
	others := where(live, func(t *slipwayv1.Taint) bool { return !ours[taintID(t)] })
	if len(others) == 0 {
		return want
	}
	return spec.SetBy(append(others, want...), taintID)
}

func nodeTaints(list []*slipwayv1.Taint) []*containerpb.NodeTaint {
	return mapped(list, func(t *slipwayv1.Taint) *containerpb.NodeTaint {
		return &containerpb.NodeTaint{Key: t.GetKey(), Value: t.GetValue(), Effect: namesake[containerpb.NodeTaint_Effect](t.GetEffect())}
	})
}

var tagsSetting = &poolSetting{
	Title: "the network tags", Fields: fields{networkTags}, Owns: fields{networkTags},
	Rules: rules{{Field: networkTags, Format: computeName}},
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		s.NetworkTags = g.GetConfig().GetTags()
	},
	Create: func(c *poolCreation) { c.GKE.Config.Tags = c.Spec.GetNetworkTags() },
	Carry:  func(s *poolInheritance) { s.Declared.NetworkTags = mergeTags(s.Carried, s.Owned, s.Declared) },
	AdjustWant: func(s *poolSubject) {
		if s.Want.NetworkTags = mergeTags(s.Got, s.Owned, s.Want); !networkTags.IsSet(s.Want) {
			s.Remove(networkTags)
		}
	},
	Change: func(e *poolEdit) {
		e.Add(&containerpb.UpdateNodePoolRequest{Tags: &containerpb.NetworkTags{Tags: e.Target.GetNetworkTags()}})
	},
}

func mergeTags(live, owned, want *slipwayv1.NodePool) []string {
	return union(minus(live.GetNetworkTags(), owned.GetNetworkTags()), want.GetNetworkTags())
}
