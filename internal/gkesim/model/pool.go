package model

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

const smallestPoolPodBits = 24

// poolRules hold of every pool that GKE accepts.
var poolRules = []func(*Cluster, *pb.NodePool) error{
	checkPoolVersion, checkPoolAutoscaling, checkPoolIdentity, checkPoolNetwork, checkUpgradeSettings,
	checkNodeConfig, checkNodeMarks, checkSwap,
}

// CreatePool returns the change that adds a pool.
func CreatePool(sent *pb.NodePool) (Change, error) {
	if err := checkShortName("Node_pool.name", sent.GetName()); err != nil {
		return Change{}, err
	}
	return Change{
		Type: pb.Operation_CREATE_NODE_POOL, Pool: sent.Name, admit: CheckPoolAccess,
		edit: func(env Env, c *Cluster) error { return c.addPool(env, proto.CloneOf(sent)) },
	}, nil
}

// addPool takes over p, fills in GKE's defaults and gives it instance groups.
func (c *Cluster) addPool(env Env, p *pb.NodePool) (err error) {
	ref := c.Ref
	ref.Pool = p.Name
	if err := checkShortName("Node_pool.name", p.Name); err != nil {
		return err
	}
	if c.Pool(p.Name) != nil {
		return AlreadyExists(ref)
	}
	if p.Version, err = env.resolveNodes(c, "", p.Version); err != nil {
		return err
	}
	if err := cmp.Or(c.defaultNodeConfig(env, p), c.defaultPoolNetwork(env, p)); err != nil {
		return err
	}
	p.SelfLink, p.Etag, p.InstanceGroupUrls = containerAPI+ref.Path(), uuid.NewString(), nil
	healPool(p)
	fill(&p.Management, &pb.NodeManagement{AutoRepair: true, AutoUpgrade: true})
	fill(&p.UpgradeSettings, defaultUpgradeSettings(p))
	defaultStrategy(p.UpgradeSettings)
	defaultPoolAutoscaling(p)
	showOwnImage(p)
	c.datePoolExclusion(env, p)
	if len(p.Locations) == 0 {
		p.Locations = c.Locations
	}
	c.spread(p, p.Locations)
	c.NodePools = append(c.NodePools, p)
	// min-not-enforced: an autoscaler's minimum creates no nodes.
	return c.resize(p, p.InitialNodeCount)
}

// AlreadyExists is GKE's answer to a name that is taken, even by a wreck.
func AlreadyExists(ref Name) error {
	return Observed.Refuse(codes.AlreadyExists, "create-duplicate", "Already exists: %s.", ref.Path())
}

// defaultUpgradeSettings gives no surge to nodes that wait in a queue for their machines.
func defaultUpgradeSettings(p *pb.NodePool) *pb.NodePool_UpgradeSettings {
	if p.GetQueuedProvisioning().GetEnabled() || p.Config.GetFlexStart() {
		return &pb.NodePool_UpgradeSettings{Strategy: pb.NodePoolUpdateStrategy_SHORT_LIVED.Enum()}
	}
	return &pb.NodePool_UpgradeSettings{MaxSurge: 1}
}

func defaultStrategy(settings *pb.NodePool_UpgradeSettings) {
	if settings.GetStrategy() == pb.NodePoolUpdateStrategy_NODE_POOL_UPDATE_STRATEGY_UNSPECIFIED {
		settings.Strategy = pb.NodePoolUpdateStrategy_SURGE.Enum()
	}
	if settings.GetStrategy() == pb.NodePoolUpdateStrategy_SURGE {
		settings.BlueGreenSettings = nil
	}
}

func (c *Cluster) defaultPoolNetwork(env Env, p *pb.NodePool) error {
	if !c.vpcNative() {
		if p.MaxPodsConstraint != nil || p.GetNetworkConfig().GetPodRange() != "" {
			return invented("ranges-need-aliases", "A max pods constraint or pod range on a node pool requires a VPC-native cluster.")
		}
		p.PodIpv4CidrSize = nodeBlockBits(defaultMaxPods)
		return nil
	}
	fill(&p.MaxPodsConstraint, &pb.MaxPodsConstraint{MaxPodsPerNode: cmp.Or(c.GetDefaultMaxPodsConstraint().GetMaxPodsPerNode(), defaultMaxPods)})
	if err := checkMaxPods(p.MaxPodsConstraint); err != nil {
		return err
	}
	p.PodIpv4CidrSize = nodeBlockBits(p.MaxPodsConstraint.MaxPodsPerNode)
	network := ensure(&p.NetworkConfig)
	network.Subnetwork = cmp.Or(c.subnetPath(network.Subnetwork), c.subnet())
	fill(&network.NetworkTierConfig, proto.CloneOf(c.IpAllocationPolicy.NetworkTierConfig))
	if c.privateNodes() {
		fill(&network.EnablePrivateNodes, new(true))
	}
	if network.AcceleratorNetworkProfile != "" && len(network.AdditionalNodeNetworkConfigs) == 0 {
		name := c.managedRangeName("accelerators")
		network.AdditionalNodeNetworkConfigs = []*pb.AdditionalNodeNetworkConfig{{Network: name, Subnetwork: name}}
	}
	err := c.assignPoolPods(env, network)
	c.ownsPodRange[p.Name], network.CreatePodRange = network.CreatePodRange, false
	return err
}

func (c *Cluster) assignPoolPods(env Env, network *pb.NodeNetworkConfig) (err error) {
	switch clusters := c.IpAllocationPolicy.ClusterSecondaryRangeName; {
	case network.CreatePodRange:
		var want rangeRequest
		if want, err = parseRange(network.PodIpv4CidrBlock, standardPodBits); err == nil {
			fill(&network.PodRange, "gke-"+c.Name+"-pods-"+randomHex(8))
			network.PodIpv4CidrBlock = env.allocate(c, want, nil)
		}
	case network.PodRange == "" || network.PodRange == clusters:
		network.PodRange, network.PodIpv4CidrBlock = clusters, c.ClusterIpv4Cidr
	default:
		network.PodIpv4CidrBlock, err = env.podRange(network.Subnetwork, network.PodRange)
	}
	return err
}

func checkPoolNetwork(c *Cluster, p *pb.NodePool) error {
	network := cmp.Or(p.NetworkConfig, &pb.NodeNetworkConfig{})
	tooSmall := func(block netip.Prefix) bool { return block.Bits() > smallestPoolPodBits }
	switch {
	case slices.ContainsFunc(prefixes(network.PodIpv4CidrBlock), tooSmall):
		return observed("pool-pod-range-min", "The pod range of node pool %q must have a CIDR block of at least /24.", p.Name)
	case network.GetEnablePrivateNodes() && !c.vpcNative():
		return invented("private-needs-aliases", "Private nodes require a VPC-native cluster.")
	case isFalse(network.EnablePrivateNodes) && c.controlPlaneCIDR() != "":
		return invented("master-cidr-needs-private-nodes", "Node pool %q must have private nodes, because the cluster has a master_ipv4_cidr_block.", p.Name)
	}
	return checkZones(c, p.Locations)
}

func checkUpgradeSettings(_ *Cluster, p *pb.NodePool) error {
	const maxAtOnce = 100
	s := p.GetUpgradeSettings()
	surge, unavailable := s.GetMaxSurge(), s.GetMaxUnavailable()
	switch {
	case surge < 0 || unavailable < 0 || int64(surge)+int64(unavailable) > maxAtOnce:
		return invented("upgrade-settings", "max_surge and max_unavailable of node pool %q must not be negative or add up to more than %d.", p.Name, maxAtOnce)
	case s.GetStrategy() == pb.NodePoolUpdateStrategy_BLUE_GREEN && surge+unavailable > 0:
		return invented("upgrade-settings", "max_surge and max_unavailable of node pool %q apply only to the SURGE strategy.", p.Name)
	}
	return nil
}

func machineFamily(config *pb.NodeConfig) string {
	family, _, _ := strings.Cut(config.MachineType, "-")
	return family
}
