package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// The fields that other settings refer to.
const (
	zonesPath            field.Path = "spec.nodeLocations"
	channelPath          field.Path = "spec.releaseChannel"
	minVersionPath       field.Path = "spec.minVersion"
	dataplanePath        field.Path = "spec.networking.dataplane"
	networkPolicyPath    field.Path = "spec.networking.networkPolicy"
	privateNodesPath     field.Path = "spec." + privateNodes
	extraPodRangesPath   field.Path = "spec.networking.extraPodRanges"
	dnsPath              field.Path = "spec.networking.dns"
	persistentDiskPath   field.Path = "spec.addons.persistentDiskCsi"
	workloadIdentityPath field.Path = "spec." + workloadIdentity
	exclusionsPath       field.Path = "spec.maintenance.exclusions"

	privateNodes     = "networking.privateNodes"
	workloadIdentity = "security.workloadIdentity"
)

var basicSettings = []clusterSetting{
	{
		fields: []string{"mode"},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			s.Mode = choose(c.GetAutopilot().GetEnabled(), slipwayv1.ClusterSpec_AUTOPILOT, slipwayv1.ClusterSpec_STANDARD)
		},
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			if s.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT {
				c.Autopilot = &containerpb.Autopilot{Enabled: true}
			}
		},
	},
	clusterValue[string]{
		traits: traits{recordOnly: true},
		field:  "description",
		read:   (*containerpb.Cluster).GetDescription,
		create: func(c *containerpb.Cluster, text string) { c.Description = text },
		adjustWant: func(s *clusterSubject) {
			if s.want.GetDescription() != s.got.GetDescription() {
				s.inapplicable("description", "GKE takes a description at creation only, so the new one is kept in Slipway's record alone")
			}
		},
	}.setting(),
	{
		traits: traits{title: "the labels", owns: []string{"labels"}},
		fields: []string{"labels"},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			s.Labels = maps.Clone(c.GetResourceLabels())
			delete(s.Labels, OwnerLabel)
		},
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) { c.ResourceLabels = s.GetLabels() },
		change: setLabels,
		upkeep: func(e *clusterEdit) {
			if e.last == nil && e.UID != "" && e.gke.GetResourceLabels()[OwnerLabel] != e.UID && !e.Live.projected {
				setLabels(e)
				e.last.Description = "Label the cluster as Slipway's"
			}
		},
	},
	{
		traits: traits{title: "the zones", note: "Removing a zone deletes its nodes, and counts as `RECREATE_NODES`. GKE moves every pool; those with zones of their own are moved back."},
		fields: []string{"nodeLocations"},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			s.NodeLocations = slices.Clone(c.GetLocations())
		},
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			c.Locations = s.GetNodeLocations()
		},
		change: changeZones,
	},
	{
		traits: traits{title: "the fleet", noteOn: "fleet.project", note: "Moving to another fleet leaves the old one first."},
		fields: []string{"fleet"},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			s.Fleet = &slipwayv1.Fleet{Enabled: new(c.GetFleet().GetProject() != ""), Project: c.GetFleet().GetProject()}
		},
		create: func(name spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			if s.GetFleet().GetEnabled() {
				c.Fleet = fleetOf(name, s)
			}
		},
		adjustWant: func(s *clusterSubject) {
			// GKE may answer with the project's number, which we cannot check against its id.
			if project := s.got.GetFleet().GetProject(); project != "" && strings.Trim(project, "0123456789") == "" {
				s.forget("fleet.project")
			}
		},
		change: func(e *clusterEdit) {
			if e.got.GetFleet().GetEnabled() {
				e.add(&containerpb.ClusterUpdate{DesiredFleet: &containerpb.Fleet{}}).as("leave", "Leave the fleet of "+e.got.GetFleet().GetProject())
			}
			if fleet := fleetOf(e.Name, e.target); e.target.GetFleet().GetEnabled() {
				e.add(&containerpb.ClusterUpdate{DesiredFleet: fleet}).as("join", "Join the fleet of "+fleet.GetProject())
			}
		},
	},
	clusterFlag{
		traits: traits{title: "image streaming", deferred: true},
		field:  "imageStreaming",
		read: func(c *containerpb.Cluster) bool {
			return c.GetNodePoolDefaults().GetNodeConfigDefaults().GetGcfsConfig().GetEnabled()
		},
		create: func(c *containerpb.Cluster, on bool) {
			ensure(&ensure(&c.NodePoolDefaults).NodeConfigDefaults).GcfsConfig = &containerpb.GcfsConfig{Enabled: on}
		},
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredGcfsConfig: &containerpb.GcfsConfig{Enabled: on}}
		},
	}.setting(),
}

func fleetOf(name spec.Name, s *slipwayv1.ClusterSpec) *containerpb.Fleet {
	return &containerpb.Fleet{Project: cmp.Or(s.GetFleet().GetProject(), name.Project)}
}

func setLabels(e *clusterEdit) {
	labels := e.target.GetLabels()
	if uid := cmp.Or(e.UID, e.gke.GetResourceLabels()[OwnerLabel]); uid != "" {
		labels = withEntry(labels, OwnerLabel, uid)
	}
	if len(labels) > spec.MaxLabels {
		e.refuse(fault.InvalidSpec, "spec.labels", "with other people's and Slipway's own, the cluster would have %d labels: GKE takes %d, so remove some", len(labels), spec.MaxLabels)
	}
	e.add(&containerpb.SetLabelsRequest{ResourceLabels: labels, LabelFingerprint: e.gke.GetLabelFingerprint()})
}

// Abandonment returns the plan that takes Slipway's label off a cluster.
func Abandonment(name spec.Name, live Live) Plan {
	labels := maps.Clone(live.Cluster.GetResourceLabels())
	if _, ok := labels[OwnerLabel]; !ok {
		return Plan{}
	}
	delete(labels, OwnerLabel)
	return Plan{Steps: []Step{{
		Key: "abandon", Description: "Remove Slipway's label from the cluster", Impact: inPlace,
		Request: Request{GKE: &containerpb.SetLabelsRequest{Name: name.String(), ResourceLabels: labels, LabelFingerprint: live.Cluster.GetLabelFingerprint()}},
	}}}
}

// withEntry returns a copy of m with one more entry.
func withEntry(m map[string]string, key, value string) map[string]string {
	out := map[string]string{}
	maps.Copy(out, m)
	out[key] = value
	return out
}

// changeZones adds zones and then removes others, as one call cannot do both.
// Each call overwrites the zones of every pool.
func changeZones(e *clusterEdit) {
	from, to := e.got.GetNodeLocations(), e.target.GetNodeLocations()
	move := func(qualifier, description string, zones []string) {
		d := e.add(&containerpb.ClusterUpdate{DesiredLocations: zones}).as(qualifier, description)
		loses := func(g *containerpb.NodePool) bool { return len(minus(g.GetLocations(), zones)) > 0 }
		if qualifier == "remove" || slices.ContainsFunc(visiblePools(e.gke), loses) {
			d.Impact = recreateNodes
		}
	}
	if added := minus(to, from); len(added) > 0 {
		move("add", "Add the zones "+strings.Join(added, ", "), union(from, to))
	}
	if removed := minus(from, to); len(removed) > 0 {
		move("remove", "Remove the zones "+strings.Join(removed, ", "), to)
	}
	for _, g := range e.staying() {
		own := e.declaredPools[g.GetName()].GetNodeLocations()
		switch {
		case len(own) > 0 && !slices.Equal(own, to):
			e.movePool(g.GetName(), to, own)
		case len(own) == 0 && !slices.Equal(union(g.GetLocations(), nil), from):
			e.warn(zonesPath, "GKE also moves pool %s to these zones, from %s", g.GetName(), strings.Join(g.GetLocations(), ", "))
		}
	}
}
