package model

import (
	"maps"
	"slices"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"
)

// This file holds the labels and taints of a pool, and those that GKE adds to them.

const (
	maxNodeLabelText  = 1024
	provisioningLabel = "goog-gke-node-pool-provisioning-model"

	gpuKey         = "nvidia.com/gpu"
	sandboxPrefix  = "sandbox.gke.io/"
	sandboxKey     = sandboxPrefix + "runtime"
	nodeRolePrefix = "node-role.kubernetes.io/"
)

var armFamilies = []string{"c4a", "n4a", "t2a"}

// checkManagedKeys judges a request, not a pool: GKE refuses keys that it shows in its own replies.
// Whole domains are not refused: Google tells users to set cloud.google.com/compute-class, and its
// own Terraform modules have sent the Windows taint.
func checkManagedKeys(labels map[string]string, taints []*pb.NodeTaint) error {
	const managed = "Node %s with key %q are managed by GKE and must not be manually specified."
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch {
		case strings.HasPrefix(key, sandboxPrefix):
			return observed("managed-keys", managed, "labels", key)
		case strings.HasPrefix(key, nodeRolePrefix):
			return observed("managed-keys", "Applying kubernetes label is not allowed: %s.", key)
		}
	}
	for _, taint := range taints {
		if strings.HasPrefix(taint.Key, sandboxPrefix) {
			return observed("managed-keys", managed, "taints", taint.Key)
		}
	}
	return nil
}

func sandboxed(config *pb.NodeConfig) bool {
	return config.GetSandboxConfig().GetType() == pb.SandboxConfig_GVISOR
}

func hasGPU(p *pb.NodePool) bool { return len(p.GetConfig().GetAccelerators()) > 0 }

// addSystemLabels adds GKE's own labels, and restores them if they were removed.
func addSystemLabels(config *pb.NodeConfig) {
	provisioning := "on-demand"
	if config.Spot || config.Preemptible {
		provisioning = "spot"
	}
	put(&config.ResourceLabels, provisioningLabel, provisioning)
	if len(config.Accelerators) > 0 {
		put(&config.ResourceLabels, "goog-gke-accelerator-type", config.Accelerators[0].AcceleratorType)
	}
	if sandboxed(config) {
		put(&config.Labels, sandboxKey, "gvisor")
	}
}

func noSchedule(key, value string) *pb.NodeTaint {
	return &pb.NodeTaint{Key: key, Value: value, Effect: pb.NodeTaint_NO_SCHEDULE}
}

// systemTaints returns the taints that GKE gives such nodes wherever they are.
func systemTaints(p *pb.NodePool) (taints []*pb.NodeTaint) {
	config := p.Config
	if sandboxed(config) {
		taints = append(taints, noSchedule(sandboxKey, "gvisor"))
	}
	if slices.Contains(armFamilies, machineFamily(config)) && config.GetTaintConfig().GetArchitectureTaintBehavior() != pb.TaintConfig_NONE {
		taints = append(taints, noSchedule("kubernetes.io/arch", "arm64"))
	}
	if runsWindows(p) {
		taints = append(taints, noSchedule("node.kubernetes.io/os", "windows"))
	}
	if p.GetQueuedProvisioning().GetEnabled() {
		taints = append(taints, noSchedule("cloud.google.com/gke-queued", "true"))
	}
	return taints
}

func taintIndex(taints []*pb.NodeTaint, key string) int {
	return slices.IndexFunc(taints, func(t *pb.NodeTaint) bool { return t.Key == key })
}

func addMissingTaints(config *pb.NodeConfig, taints []*pb.NodeTaint) {
	for _, taint := range taints {
		if taintIndex(config.Taints, taint.Key) < 0 {
			config.Taints = append(config.Taints, taint)
		}
	}
}

// retaint makes a change to a pool, and lets GKE's own taints follow it.
func retaint(p *pb.NodePool, change func()) {
	old := systemTaints(p)
	change()
	current := systemTaints(p)
	p.Config.Taints = slices.DeleteFunc(p.Config.Taints, func(t *pb.NodeTaint) bool {
		return taintIndex(old, t.Key) >= 0 && taintIndex(current, t.Key) < 0
	})
	addMissingTaints(p.Config, current)
}

// addSystemTaints taints a new pool. GPUs are tainted only if ordinary pods have somewhere else to
// go already, so the order of pools in a request matters.
func (c *Cluster) addSystemTaints(p *pb.NodePool) error {
	config := p.Config
	addMissingTaints(config, systemTaints(p))
	if len(config.Accelerators) == 0 || !slices.ContainsFunc(c.NodePools, func(other *pb.NodePool) bool { return !hasGPU(other) }) {
		return nil
	}
	if taintIndex(config.Taints, gpuKey) >= 0 {
		return duplicateTaint(gpuKey)
	}
	config.Taints = append(config.Taints, noSchedule(gpuKey, "present"))
	return nil
}

func duplicateTaint(key string) error {
	return observed("gpu-taint-added", "Found more than one taint with key %s and the same effect.", key)
}

// checkNodeMarks checks what goes onto the Kubernetes nodes: labels and taints.
func checkNodeMarks(_ *Cluster, p *pb.NodePool) error {
	text := 0
	for key, value := range p.GetConfig().GetLabels() {
		text += len(key) + len(value)
	}
	if text > maxNodeLabelText {
		return invented("node-labels-size", "The labels of node pool %q exceed %d characters.", p.Name, maxNodeLabelText)
	}
	taints := p.GetConfig().GetTaints()
	for i, taint := range taints {
		switch {
		case taint.Key == "" || taint.Effect == pb.NodeTaint_EFFECT_UNSPECIFIED:
			return invented("taint-shape", "Every taint of node pool %q needs a key and an effect.", p.Name)
		case slices.ContainsFunc(taints[:i], func(t *pb.NodeTaint) bool { return t.Key == taint.Key && t.Effect == taint.Effect }):
			return duplicateTaint(taint.Key)
		}
	}
	return nil
}
