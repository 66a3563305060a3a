package model

import (
	"slices"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/types/known/durationpb"
)

const defaultRotationInterval = 2 * time.Minute

// respellings rewrite the parts of a cluster that do not read back as they were sent, by path.
var respellings = map[string]func(*pb.Cluster){
	"autopilot.privileged_admission_config": func(c *pb.Cluster) {
		if config := c.GetAutopilot().GetPrivilegedAdmissionConfig(); config != nil && len(config.AllowlistPaths) == 0 {
			config.AllowlistPaths = []string{"gke://*"}
		}
	},
	"enable_k8s_beta_apis": func(c *pb.Cluster) { reorder(c.GetEnableK8SBetaApis().GetEnabledApis()) },
	"secret_manager_config": func(c *pb.Cluster) {
		if rotation := c.GetSecretManagerConfig().GetRotationConfig(); rotation.GetEnabled() {
			fill(&rotation.RotationInterval, durationpb.New(defaultRotationInterval))
		}
	},
	"secret_sync_config": func(c *pb.Cluster) {
		if rotation := c.GetSecretSyncConfig().GetRotationConfig(); rotation.GetEnabled() {
			fill(&rotation.RotationInterval, durationpb.New(defaultRotationInterval))
		}
	},
	"user_managed_keys_config": func(c *pb.Cluster) {
		reorder(c.GetUserManagedKeysConfig().GetServiceAccountSigningKeys())
		reorder(c.GetUserManagedKeysConfig().GetServiceAccountVerificationKeys())
	},
}

// respell rewrites only the part that an update has changed, so that a loaded cluster otherwise stays as given.
func respell(c *pb.Cluster, path string) {
	if rewrite := respellings[path]; rewrite != nil {
		rewrite(c)
	}
}

func createRespellings(_ Env, c *Cluster) error {
	c.RollbackSafeUpgrade = nil // Input only.
	for _, rewrite := range respellings {
		rewrite(c.Cluster)
	}
	return nil
}

// reorder sorts backwards a list that GKE returns in any order, so that a client which counts on one fails.
func reorder(list []string) {
	slices.Sort(list)
	slices.Reverse(list)
}
