package settings

import (
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// The fields in the tables that GKE treats unlike the rest.

func asCluster(m proto.Message) *containerpb.Cluster {
	c, _ := m.(*containerpb.Cluster)
	return c
}

func configOf(pool proto.Message) *containerpb.NodeConfig {
	g, _ := pool.(*containerpb.NodePool)
	return g.GetConfig()
}

// member returns the value at a dotted path in a JSON object, or nil.
func member(object *structpb.Struct, path string) (v *structpb.Value) {
	for name := range strings.SplitSeq(path, ".") {
		v = object.GetFields()[name]
		object = v.GetStructValue()
	}
	return v
}

// samePath allows for GKE turning a name or a URL into a path.
func samePath(want, got string) bool {
	return withoutComputeURL(want) == got || sameResource(got, want)
}

// sameDuration allows for GKE respelling those of the kubelet, which are text.
func sameDuration(want, got string) bool {
	a, wantErr := time.ParseDuration(want)
	b, gotErr := time.ParseDuration(got)
	return wantErr == nil && gotErr == nil && a == b
}

// sameButActive allows for GKE spelling out that a subnetwork is not draining.
func sameButActive(want, got string) bool {
	withoutDefault := strings.NewReplacer("status: ACTIVE, ", "").Replace
	return withoutDefault(want) == withoutDefault(got)
}

func hasControlPlaneBlock(p spec.Part) bool { return controlPlaneCIDR.IsSet(p.Cluster) }

func inClustersSubnetwork(p spec.Part) bool {
	return samePath(subnetwork.Text(p.Cluster), member(p.Pool.GetGke(), "networkConfig.subnetwork").GetStringValue())
}

func hasNetworkProfile(p spec.Part) bool {
	return member(p.Pool.GetGke(), "networkConfig.acceleratorNetworkProfile") != nil
}

func setLegacyABAC(_, edited proto.Message) proto.Message {
	return &containerpb.SetLegacyAbacRequest{Enabled: asCluster(edited).GetLegacyAbac().GetEnabled()}
}

func setMaintenancePolicy(_, edited proto.Message) proto.Message {
	return &containerpb.SetMaintenancePolicyRequest{MaintenancePolicy: asCluster(edited).GetMaintenancePolicy()}
}

// setEndpointEnforcement sends the ranges along, which an older cluster keeps in another field.
func setEndpointEnforcement(live, edited proto.Message) proto.Message {
	networks := copyOf(ipEndpointsOf(asCluster(live)).GetAuthorizedNetworksConfig())
	networks.PrivateEndpointEnforcementEnabled = ipEndpointsOf(asCluster(edited)).GetAuthorizedNetworksConfig().PrivateEndpointEnforcementEnabled
	return &containerpb.ClusterUpdate{DesiredControlPlaneEndpointsConfig: &containerpb.ControlPlaneEndpointsConfig{
		IpEndpointsConfig: &containerpb.ControlPlaneEndpointsConfig_IPEndpointsConfig{AuthorizedNetworksConfig: networks},
	}}
}

const betaAPIs = "enableK8sBetaApis.enabledApis"

// addBetaAPIs sends only the new names: one that is on already is an error.
func addBetaAPIs(live, edited proto.Message) proto.Message {
	added := minus(asCluster(edited).GetEnableK8SBetaApis().GetEnabledApis(), asCluster(live).GetEnableK8SBetaApis().GetEnabledApis())
	return &containerpb.ClusterUpdate{DesiredK8SBetaApis: &containerpb.K8SBetaAPIConfig{EnabledApis: added}}
}

func texts(list *structpb.Value) []string {
	return mapped(list.GetListValue().GetValues(), (*structpb.Value).GetStringValue)
}

// keepBetaAPIs adds to those that are wanted the ones that someone else turned on.
func keepBetaAPIs(want, got, owned *structpb.Struct) {
	if wanted := member(want, betaAPIs); wanted.GetListValue() != nil {
		others := minus(texts(member(got, betaAPIs)), texts(member(owned, betaAPIs)))
		wanted.GetListValue().Values = mapped(union(texts(wanted), others), structpb.NewStringValue)
	}
}

func dropsAnItem(want, got *structpb.Value) bool { return len(minus(texts(got), texts(want))) > 0 }

func isSetAlready(_, got *structpb.Value) bool { return got != nil }

// setBootDisk leaves out the disk's type and size, which have fields of their own.
func setBootDisk(_, edited proto.Message) proto.Message {
	disk := configOf(edited).GetBootDisk()
	disk.DiskType, disk.SizeGb = "", 0
	return &containerpb.UpdateNodePoolRequest{BootDisk: disk}
}

func setNodeImage(_, edited proto.Message) proto.Message {
	config := configOf(edited)
	return &containerpb.UpdateNodePoolRequest{ImageType: config.GetImageType(), Image: config.GetNodeImageConfig().GetImage(), ImageProject: config.GetNodeImageConfig().GetImageProject()}
}

// setLinuxConfig sends nothing else of swap that is off, which GKE refuses.
func setLinuxConfig(_, edited proto.Message) proto.Message {
	config := configOf(edited).GetLinuxNodeConfig()
	if swap := config.GetSwapConfig(); swap != nil && swap.Enabled != nil && !swap.GetEnabled() {
		config.SwapConfig = &containerpb.LinuxNodeConfig_SwapConfig{Enabled: swap.Enabled}
	}
	return &containerpb.UpdateNodePoolRequest{LinuxNodeConfig: config}
}

// dropUnusedSwap does the same to a pool's spec, which may be nil.
func dropUnusedSwap(pool *slipwayv1.NodePool) {
	swap := member(pool.GetGke(), linuxConfig+".swapConfig").GetStructValue()
	if enabled := member(swap, "enabled"); enabled != nil && !enabled.GetBoolValue() {
		swap.Fields = map[string]*structpb.Value{"enabled": enabled}
	}
}

// gkeOnlyWindow is the kind of maintenance window that has no field of ours.
const gkeOnlyWindow = "maintenancePolicy.window.recurringMaintenanceWindow"

// namedWindow returns the kind of window that a spec has by name, or nil.
func namedWindow(s *slipwayv1.ClusterSpec) *spec.Field {
	if i := slices.IndexFunc(windowKinds, func(kind *spec.Field) bool { return kind.InUse(s) }); i >= 0 {
		return windowKinds[i]
	}
	return nil
}

func refuseTwoWindows(c spec.Checker) {
	if kind := namedWindow(c.Cluster); kind != nil && c.Stage == spec.AsWritten && member(c.Cluster.GetGke(), gkeOnlyWindow) != nil {
		c.At(c.Here().Child(gkeOnlyWindow)).With(kind).Refusef("the spec has both this and %s: set only one of them", kind)
	}
}

// displaceWindow drops from a spec the kind of window that another spec's excludes.
func displaceWindow(s, by *slipwayv1.ClusterSpec) {
	switch named, third := namedWindow(by) != nil, member(by.GetGke(), gkeOnlyWindow) != nil; {
	case third && !named:
		spec.Clear(s, windowKinds...)
	case named && !third:
		delete(member(s.GetGke(), "maintenancePolicy.window").GetStructValue().GetFields(), "recurringMaintenanceWindow")
	}
}

// soakOf returns the option that goes with each upgrade of the control plane, or nil.
func soakOf(s *slipwayv1.ClusterSpec) *containerpb.RollbackSafeUpgrade {
	soak, err := time.ParseDuration(member(s.GetGke(), "rollbackSafeUpgrade.controlPlaneSoakDuration").GetStringValue())
	return choose(err == nil, &containerpb.RollbackSafeUpgrade{ControlPlaneSoakDuration: durationpb.New(soak)}, nil)
}

// gkeBlocks returns the blocks of addresses that a spec's `gke` fields have GKE make, as text, by their paths.
func gkeBlocks(s *slipwayv1.ClusterSpec) (blocks []field.Leaf) {
	add := func(at field.Path, object *structpb.Struct, message, creates, block string) {
		if text := member(object, message+"."+block).GetStringValue(); text != "" && member(object, message+"."+creates).GetBoolValue() {
			blocks = append(blocks, field.Leaf{Path: at.Child(message + "." + block), Text: text})
		}
	}
	add(clusterGKE.Path(), s.GetGke(), "ipAllocationPolicy", "createSubnetwork", "nodeIpv4CidrBlock")
	for _, pool := range s.GetNodePools() {
		add(poolGKE.In(pool.GetName()), pool.GetGke(), "networkConfig", "createPodRange", "podIpv4CidrBlock")
	}
	return blocks
}

// refuseUnusedBlock refuses a new pool's block of addresses that GKE would ignore.
func refuseUnusedBlock(p *plan.Planner, pool *containerpb.NodePool) {
	if network := pool.GetNetworkConfig(); network.GetPodIpv4CidrBlock() != "" && !network.GetCreatePodRange() {
		p.Refusef(fault.InvalidSpec, poolGKE.In(pool.GetName()).Child("networkConfig.podIpv4CidrBlock"),
			"GKE ignores it in a new pool unless createPodRange is true: set that beside it, or remove it")
	}
}

// checkGKEBlocks checks those of them that lie in the checker's field.
func checkGKEBlocks(c spec.Checker) {
	own := &slipwayv1.ClusterSpec{Gke: c.Cluster.GetGke()}
	if c.Pool != nil {
		own = &slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{c.Pool}}
	}
	for _, b := range gkeBlocks(own) {
		if _, isSize := blockSize(b.Text); isSize && b.Text[0] == '/' {
			continue
		}
		block, ok := checkBlock(c.At(b.Path), b.Text)
		for _, other := range reservations("", c.Cluster) {
			if !ok || other.Field == b.Path { // each pair is reported once
				break
			}
			if other.Block.Overlaps(block) {
				c.At(b.Path).Refusef("%s overlaps %s, which is %s: choose blocks that are apart", block, other.Field, other.Block)
			}
		}
	}
}
