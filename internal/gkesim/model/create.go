//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"cmp"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
)

const createTimeLayout = "2006-01-02T15:04:05+00:00"

// Create accepts or refuses a new cluster. Fields that no rule mentions are kept as they were sent.
func Create(env Env, ref Name, sent *pb.Cluster) (Accepted, error) {
	c := newCluster(ref, sent)
	c.identify(env)
	// Each step may rely on those before it.
	for _, step := range []func(Env, *Cluster) error{
		checkCreateRequest, createLocations, createVersion, createAutopilot, createAddons, createDataplane,
		createAddresses, createEndpoints, createObservability, createSecurity, createAutoscaling,
		createMaintenance, createFixedDefaults, createRespellings, createPools,
	} {
		if err := step(env, c); err != nil {
			return Accepted{}, err
		}
	}
	c.omitNewerFields(sent)
	c.mirrorPools()
	c.CurrentNodeCount = c.nodeCount()
	if err := checkState(env, nil, c); err != nil {
		return Accepted{}, err
	}
	return Accepted{
		Change: Change{Type: pb.Operation_CREATE_CLUSTER},
		During: c,
		After:  c,
		Doom:   doom(env, nil, c),
	}, nil
}

// identify sets the output-only fields that say which cluster this is.
func (c *Cluster) identify(env Env) {
	c.Id, c.Etag = randomHex(64), uuid.NewString()
	c.Location, c.Zone = c.Ref.Location, c.Ref.Location
	c.SelfLink = containerAPI + c.Ref.Path()
	c.CreateTime = env.Now.UTC().Format(createTimeLayout)
	c.Status, c.StatusMessage, c.Conditions = pb.Cluster_RUNNING, "", nil
	c.LabelFingerprint = labelFingerprint(c.ResourceLabels)
}

func checkCreateRequest(_ Env, c *Cluster) error {
	switch {
	case len(c.NodePools) > 0 && (c.InitialNodeCount != 0 || c.NodeConfig != nil):
		return invented("pools-xor-nodeconfig",
			"Cluster.node_pools cannot be combined with Cluster.initial_node_count or Cluster.node_config.")
	case len(c.NodePools) == 0 && c.InitialNodeCount <= 0 && !c.autopilot():
		return observed("create-needs-nodes", "Cluster.initial_node_count must be greater than zero.")
	}
	return checkShortName("Cluster.name", c.Name)
}

func createLocations(_ Env, c *Cluster) error {
	switch {
	case len(c.Locations) > 0:
	case c.Ref.zonal():
		c.Locations = []string{c.Location}
	case c.autopilot():
		c.Locations = zones(c.Location)
	default:
		// GKE lists them in no particular order, so a client must not count on one.
		c.Locations = zones(c.Location)[:3]
		slices.Reverse(c.Locations)
	}
	return nil
}

func checkLocations(_ Env, c *Cluster) error {
	if c.Ref.zonal() && !slices.Contains(c.Locations, c.Ref.Location) {
		return invented("cluster-locations-cascade", "Cluster.locations must include the cluster's zone %q.", c.Ref.Location)
	}
	return checkZones(c, c.Locations)
}

func checkZones(c *Cluster, list []string) error {
	for i, zone := range list {
		switch {
		case CheckLocation(zone) != nil || zone == Region(zone) || Region(zone) != c.Ref.region():
			return invented("zones-in-region", "Location %q is not a zone of region %q.", zone, c.Ref.region())
		case slices.Contains(list[:i], zone):
			return invented("zones-in-region", "Location %q is listed twice.", zone)
		}
	}
	return nil
}

func updateLocations(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
	if !subset(u.DesiredLocations, c.Locations) && !subset(c.Locations, u.DesiredLocations) {
		return invented("locations-add-or-remove", "Locations cannot be added and removed in one update.")
	}
	c.Locations = u.DesiredLocations
	for _, p := range c.NodePools {
		c.spread(p, c.Locations)
	}
	return nil
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}

// createFixedDefaults fills in what every new cluster reads back with and no rule depends on.
func createFixedDefaults(_ Env, c *Cluster) error {
	ensure(&c.LegacyAbac)
	ensure(&c.UserManagedKeysConfig)
	ensure(&c.NetworkConfig.DefaultSnatStatus)
	ensure(&c.NetworkConfig.ServiceExternalIpsConfig)
	ensure(&c.EnterpriseConfig).ClusterTier = cmp.Or(c.EnterpriseConfig.DesiredTier, pb.EnterpriseConfig_STANDARD)

	defaults := ensure(&ensure(&c.NodePoolDefaults).NodeConfigDefaults)
	fill(&ensure(&ensure(&defaults.LoggingConfig).VariantConfig).Variant, pb.LoggingVariantConfig_DEFAULT)
	for _, kubelet := range []**pb.NodeKubeletConfig{&defaults.NodeKubeletConfig, &ensure(&c.NodePoolAutoConfig).NodeKubeletConfig} {
		fill(&ensure(kubelet).InsecureKubeletReadonlyPortEnabled, new(!c.since("1.32")))
	}

	profile := pb.PodAutoscaling_HPA_PROFILE_UNSPECIFIED
	if c.since("1.34") || c.autopilot() {
		profile = pb.PodAutoscaling_PERFORMANCE
	}
	fill(&ensure(&c.PodAutoscaling).HpaProfile, &profile)
	if c.since("1.34.8") {
		fill(&ensure(&c.ControlPlaneEgress).Mode, pb.ControlPlaneEgress_VIA_CONTROL_PLANE)
	}
	if c.since("1.35.3") {
		fill(&ensure(&c.NodeCreationConfig).NodeCreationMode, pb.NodeCreationConfig_VIA_KUBELET)
	}
	return nil
}

func createPools(env Env, c *Cluster) error {
	pools := c.NodePools
	switch {
	case c.autopilot():
		pools = []*pb.NodePool{autopilotPool(c)}
	case len(pools) == 0:
		pools = []*pb.NodePool{{Name: "default-pool", InitialNodeCount: c.InitialNodeCount, Config: proto.CloneOf(c.NodeConfig)}}
	}
	c.NodePools, c.CurrentNodeVersion = nil, c.CurrentMasterVersion
	for _, p := range pools {
		if err := c.addPool(env, p); err != nil {
			return err
		}
	}
	if confidential := c.ConfidentialNodes; confidential.GetEnabled() {
		fill(&confidential.ConfidentialInstanceType, c.NodePools[0].Config.GetConfidentialNodes().GetConfidentialInstanceType())
		defaultConfidential(confidential)
	}
	return nil
}
