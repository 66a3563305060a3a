package smoke

import (
	"fmt"
	"maps"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"github.com/jackc/pgx/v5"

	"github.com/slipway/slipway/internal/cluster"
)

// No recording settles these questions, so the answers are reported and not judged.

func oneSmallNode() []*pb.NodePool {
	return []*pb.NodePool{{Name: "small", InitialNodeCount: 1, Config: &pb.NodeConfig{MachineType: "e2-medium", DiskSizeGb: 30}}}
}

func restrictedEndpoints(googleCloudAccess *bool) *pb.ControlPlaneEndpointsConfig {
	return &pb.ControlPlaneEndpointsConfig{IpEndpointsConfig: &pb.ControlPlaneEndpointsConfig_IPEndpointsConfig{
		Enabled: new(true), EnablePublicEndpoint: new(true),
		AuthorizedNetworksConfig: &pb.MasterAuthorizedNetworksConfig{Enabled: true, GcpPublicCidrsAccessEnabled: googleCloudAccess},
	}}
}

const googleCloudAccess = "gcpPublicCidrsAccessEnabled reads %v"

func (c subject) admitsGoogleCloud() bool {
	c.Helper()
	return c.inGKE().GetControlPlaneEndpointsConfig().GetIpEndpointsConfig().GetAuthorizedNetworksConfig().GetGcpPublicCidrsAccessEnabled()
}

func askOfPublicCluster(c subject) {
	c.create(&pb.Cluster{NodePools: oneSmallNode(), IpAllocationPolicy: &pb.IPAllocationPolicy{UseIpAliases: true}})
	created := c.inGKE().GetEtag()
	c.note("Authorized networks, never turned on", googleCloudAccess, c.admitsGoogleCloud())
	err := c.update(&pb.ClusterUpdate{DesiredControlPlaneEndpointsConfig: restrictedEndpoints(nil)})
	c.answer("Authorized networks, turned on with the switch left out", err, googleCloudAccess, c.admitsGoogleCloud())
	err = c.update(&pb.ClusterUpdate{DesiredControlPlaneEndpointsConfig: restrictedEndpoints(new(false))})
	c.answer("Authorized networks, with the switch sent as false", err, googleCloudAccess, c.admitsGoogleCloud())

	askOfEtag(c, "An etag that is current", c.inGKE().GetEtag())
	askOfEtag(c, "An etag that is stale", created)

	// The pools have no nodes, so they cost nothing and need no quota.
	for name, config := range map[string]*pb.NodeConfig{
		"gvisor":  {MachineType: "e2-standard-2", ImageType: "COS_CONTAINERD", SandboxConfig: &pb.SandboxConfig{Type: pb.SandboxConfig_GVISOR}},
		"gpu":     {MachineType: "n1-standard-2", Accelerators: []*pb.AcceleratorConfig{{AcceleratorType: "nvidia-tesla-t4", AcceleratorCount: 1}}},
		"arm":     {MachineType: "t2a-standard-1"},
		"windows": {MachineType: "n1-standard-2", ImageType: "WINDOWS_LTSC_CONTAINERD"},
	} {
		if err := c.createPool(&pb.NodePool{Name: name, Config: config}); err != nil {
			c.note("Pool "+name, "not asked, as it could not be made: %q", err.Message)
		} else {
			askOfOwnMarks(c, name)
		}
	}
}

func askOfEtag(c subject, question, etag string) {
	on := !c.inGKE().GetCostManagementConfig().GetEnabled()
	if err := c.update(&pb.ClusterUpdate{Etag: etag, DesiredCostManagementConfig: &pb.CostManagementConfig{Enabled: on}}); err != nil {
		c.note(question, "refused: %q; Slipway takes that for stale: %v", err.Message, err.Kind == cluster.Stale)
	} else {
		c.note(question, "accepted")
	}
}

// askOfOwnMarks updates a pool's labels and taints, with those that GKE gave it and without.
func askOfOwnMarks(c subject, pool string) {
	name, own := c.name.String()+"/nodePools/"+pool, c.poolInGKE(pool).GetConfig()
	c.note("Pool "+pool+", as made", "labels %v, taints %v", own.GetLabels(), own.GetTaints())
	for i, repeated := range []*pb.NodeConfig{own, nil} {
		how, value := []string{"with GKE's own", "without GKE's own"}[i], fmt.Sprint("v", i)
		labels := map[string]string{"smoke": value}
		maps.Copy(labels, repeated.GetLabels())
		err := c.send(&pb.UpdateNodePoolRequest{Name: name, Labels: &pb.NodeLabels{Labels: labels}})
		c.answer(fmt.Sprintf("Pool %s, labels sent %s", pool, how), err, "they read %v", c.poolInGKE(pool).GetConfig().GetLabels())

		taints := append(slices.Clone(repeated.GetTaints()), &pb.NodeTaint{Key: "smoke", Value: value, Effect: pb.NodeTaint_NO_SCHEDULE})
		err = c.send(&pb.UpdateNodePoolRequest{Name: name, Taints: &pb.NodeTaints{Taints: taints}})
		c.answer(fmt.Sprintf("Pool %s, taints sent %s", pool, how), err, "they read %v", c.poolInGKE(pool).GetConfig().GetTaints())
	}
}

func askOfPrivateCluster(c subject) {
	c.create(&pb.Cluster{
		NodePools: oneSmallNode(), IpAllocationPolicy: &pb.IPAllocationPolicy{UseIpAliases: true},
		NetworkConfig:               &pb.NetworkConfig{DefaultEnablePrivateNodes: new(true)},
		PrivateClusterConfig:        &pb.PrivateClusterConfig{EnablePrivateNodes: true, MasterIpv4CidrBlock: "172.31.255.240/28"}, //nolint:staticcheck // as Google's own clients send it
		ControlPlaneEndpointsConfig: restrictedEndpoints(nil),
	})
	c.note("Authorized networks, set at creation with the switch left out", googleCloudAccess, c.admitsGoogleCloud())

	err := c.createPool(&pb.NodePool{Name: "public", NetworkConfig: &pb.NodeNetworkConfig{EnablePrivateNodes: new(false)}})
	c.answer("Beside a control plane block, a public pool", err, "enablePrivateNodes reads %v", c.poolInGKE("public").GetNetworkConfig().GetEnablePrivateNodes())
	err = c.update(&pb.ClusterUpdate{DesiredDefaultEnablePrivateNodes: new(false)})
	c.answer("Beside a control plane block, public nodes by default", err, "defaultEnablePrivateNodes reads %v", c.inGKE().GetNetworkConfig().GetDefaultEnablePrivateNodes())

	// GKE decides whether a new cluster has a peering, and no other cluster is ours to change.
	question := "Closing the public endpoint, with a peering"
	if c.inGKE().GetPrivateClusterConfig().GetPeeringName() == "" {
		c.note(question, "not asked, as GKE gave the cluster none")
		question = "Closing the public endpoint, without a peering"
	}
	closed := restrictedEndpoints(new(false))
	closed.IpEndpointsConfig.EnablePublicEndpoint = new(false)
	err = c.update(&pb.ClusterUpdate{DesiredControlPlaneEndpointsConfig: closed})
	c.answer(question, err, "enablePublicEndpoint reads %v", c.inGKE().GetControlPlaneEndpointsConfig().GetIpEndpointsConfig().GetEnablePublicEndpoint())
}

func askOfAutopilot(c subject) {
	c.name.Location = c.name.Region()
	c.create(&pb.Cluster{Autopilot: &pb.Autopilot{Enabled: true}})
	change := func(what string, identity *pb.AutoprovisioningNodePoolDefaults) {
		err := c.update(&pb.ClusterUpdate{DesiredClusterAutoscaling: &pb.ClusterAutoscaling{EnableNodeAutoprovisioning: true, AutoprovisioningNodePoolDefaults: identity}})
		now := c.inGKE().GetAutoscaling().GetAutoprovisioningNodePoolDefaults()
		c.answer("Autopilot, changing the nodes' "+what, err, "they are %s with %v", now.GetServiceAccount(), now.GetOauthScopes())
	}
	scopes := []string{"https://www.googleapis.com/auth/cloud-platform"}
	change("scopes", &pb.AutoprovisioningNodePoolDefaults{OauthScopes: scopes})
	if *account == "" {
		c.note("Autopilot, changing the nodes' account", "not asked, as NODE_ACCOUNT names none")
	} else {
		change("account", &pb.AutoprovisioningNodePoolDefaults{OauthScopes: scopes, ServiceAccount: *account})
	}
}

// askOfDatabase says who it was that installed btree_gist. Had that been refused, the server would not have started.
func askOfDatabase(c subject) {
	conn, err := pgx.Connect(c.ctx, c.database)
	must(c.T, err)
	defer conn.Close(c.ctx)
	var privileged, cloudSQL bool
	must(c.T, conn.QueryRow(c.ctx, `SELECT bool_or((rolsuper OR rolname = 'cloudsqlsuperuser') AND pg_has_role(oid, 'USAGE')),
		bool_or(rolname = 'cloudsqlsuperuser') FROM pg_roles`).Scan(&privileged, &cloudSQL))
	c.note("Installing btree_gist", "accepted; on Cloud SQL: %v; as a plain owner: %v", cloudSQL, !privileged)
}
