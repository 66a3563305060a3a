package spec

import (
	"regexp"
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

const (
	kubernetesName = `[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?`

	maxNodesPerZone = 1000
	maxTotalNodes   = 65000
	maxLabelText    = 1024
	maxSurge        = 100
)

var (
	poolName        = format{shortName, shortNameRule}
	kubernetesKey   = newFormat(`(`+domainName+`/)?`+kubernetesName, "use up to 63 letters, digits and `-_.`, starting and ending with a letter or digit, after an optional DOMAIN/")
	kubernetesValue = newFormat(kubernetesName, "use up to 63 letters, digits and `-_.`, starting and ending with a letter or digit")
	machineType     = newFormat(rfc1035, "write a machine type such as n2-standard-8")
	diskType        = newFormat(rfc1035, "write a disk type such as pd-balanced")
	imageType       = newFormat(`[A-Z][A-Z0-9_]*`, "write an image type such as COS_CONTAINERD")
	gpuPartition    = newFormat(`\d+g\.\d+gb`, "write a size such as 1g.5gb")
	metadataKey     = newFormat(`[\w-]{1,127}`, "use up to 127 letters, digits, `_` and `-`")
	anyText         = format{}

	systemDomain = regexp.MustCompile(`^([^/]+\.)?(kubernetes\.io|k8s\.io|gke\.io|cloud\.google\.com)/`)
	dockerImages = []string{"COS", "UBUNTU", "WINDOWS_LTSC", "WINDOWS_SAC"}
	// The keys that the API reference of NodeConfig.metadata reserves.
	reservedMetadata = strings.Fields(`cluster-location cluster-name cluster-uid configure-sh containerd-configure-sh
		enable-os-login gci-ensure-gke-docker gci-metrics-enabled gci-update-strategy instance-template kube-env startup-script
		user-data disable-address-manager windows-startup-script-ps1 common-psm1 k8s-node-setup-psm1 install-ssh-psm1 user-profile-psm1`)
)

// SystemKey reports whether the key of a node label or taint is in a domain of Kubernetes or GKE.
func SystemKey(key string) bool { return strings.Contains(key, "/") && systemDomain.MatchString(key) }

func poolPath(p *slipwayv1.NodePool) field.Path { return entry(poolsPath, p.GetName()) }

func (c *checker) pools(pools []*slipwayv1.NodePool) {
	distinct(c, poolsPath, pools, "name", (*slipwayv1.NodePool).GetName)
	for _, p := range pools {
		at := poolPath(p)
		c.match(at.Child("name"), poolName, p.GetName())
		c.match(at.Child("minVersion"), version, p.GetMinVersion())
		c.poolMachines(at, p)
		c.poolSize(at, p)
		c.poolMarks(at, p)
		c.accelerators(at.Child("accelerators"), p.GetAccelerators())
		if u := p.GetUpgradeSettings(); u != nil {
			c.between(at.Child("upgradeSettings.maxSurge"), u.MaxSurge, 0, maxSurge)
			c.between(at.Child("upgradeSettings.maxUnavailable"), u.MaxUnavailable, 0, maxSurge)
		}
	}
}

func (c *checker) poolMachines(at field.Path, p *slipwayv1.NodePool) {
	c.match(at.Child("machineType"), machineType, p.GetMachineType())
	c.match(at.Child("diskType"), diskType, p.GetDiskType())
	c.between(at.Child("diskSizeGb"), p.DiskSizeGb, 10, 65536)
	c.between(at.Child("localSsdCount"), p.LocalSsdCount, 0, 32)
	c.between(at.Child("maxPodsPerNode"), p.MaxPodsPerNode, fewestPods, mostPods)
	c.match(at.Child("imageType"), imageType, p.GetImageType())
	if slices.Contains(dockerImages, p.GetImageType()) {
		c.refuse(at.Child("imageType"), "GKE no longer runs images based on Docker: use %s_CONTAINERD", p.GetImageType())
	}
	c.match(at.Child("serviceAccount"), serviceAccount, p.GetServiceAccount())
	c.match(at.Child("oauthScopes"), oauthScope, p.GetOauthScopes()...)
	c.match(at.Child("podRange"), computeName, p.GetPodRange())
	if key := p.GetBootDiskKmsKey(); key != "" && c.match(at.Child("bootDiskKmsKey"), kmsKey, key) {
		if place := keyLocation(key); regionOf(place) != "" && regionOf(place) != c.name.Region() {
			c.refuse(at.Child("bootDiskKmsKey"), "the key is in %s: use one in the cluster's region, %s", place, c.name.Region())
		}
	}
	if p.GetSpot() && p.GetPreemptible() {
		c.warn(at.Child("preemptible"), "GKE may refuse it together with `spot`, which supersedes it")
	}
}

func (c *checker) poolSize(at field.Path, p *slipwayv1.NodePool) {
	c.zones(at.Child("nodeLocations"), p.GetNodeLocations())
	c.between(at.Child("nodeCount"), p.NodeCount, 0, maxNodesPerZone)
	a := p.GetAutoscaling()
	if !a.GetEnabled() {
		return
	}
	at = at.Child("autoscaling")
	c.between(at.Child("minNodes"), a.MinNodes, 0, maxNodesPerZone)
	c.between(at.Child("maxNodes"), a.MaxNodes, 0, maxNodesPerZone)
	c.between(at.Child("totalMinNodes"), a.TotalMinNodes, 0, maxTotalNodes)
	c.between(at.Child("totalMaxNodes"), a.TotalMaxNodes, 0, maxTotalNodes)
	perZone, total := a.GetMinNodes() > 0 || a.GetMaxNodes() > 0, a.GetTotalMinNodes() > 0 || a.GetTotalMaxNodes() > 0
	switch {
	case perZone && total:
		c.refuse(at, "it has bounds both per zone and in total: keep one pair (to switch, name this field in updateMask)")
	case a.GetMaxNodes() == 0 && a.GetTotalMaxNodes() == 0:
		c.refuse(at, "it has no upper bound: set maxNodes or totalMaxNodes to 1 or more")
	}
}

// poolMarks checks the labels, taints, tags and metadata of a pool.
func (c *checker) poolMarks(at field.Path, p *slipwayv1.NodePool) {
	labels := at.Child("labels")
	c.entries(labels, p.GetLabels(), kubernetesKey, kubernetesValue)
	for _, key := range keysWhere(p.GetLabels(), SystemKey) {
		c.nodeKey(entry(labels, key), key)
	}
	length := 0
	for key, value := range p.GetLabels() {
		length += len(key) + len(value)
	}
	if length > maxLabelText {
		c.refuse(labels, "together they have %d characters: GKE takes %d", length, maxLabelText)
	}

	c.cloudLabels(at.Child("resourceLabels"), p.GetResourceLabels(), MaxLabels)
	for _, key := range keysWhere(p.GetResourceLabels(), func(key string) bool { return strings.HasPrefix(key, "goog-gke-") }) {
		c.refuse(entry(at.Child("resourceLabels"), key), "GKE sets the goog-gke- labels itself: remove it")
	}

	taints := at.Child("taints")
	distinct(c, taints, p.GetTaints(), "key and effect", TaintID)
	for _, t := range p.GetTaints() {
		if t.GetKey() == "" || t.GetEffect() == 0 {
			c.refuse(taints, "the taint %q needs both a key and an effect: NO_SCHEDULE, PREFER_NO_SCHEDULE or NO_EXECUTE", t.GetKey())
		}
		c.match(taints, kubernetesKey, t.GetKey())
		c.match(taints, kubernetesValue, t.GetValue())
		c.nodeKey(taints, t.GetKey())
	}

	c.match(at.Child("networkTags"), computeName, p.GetNetworkTags()...)
	c.entries(at.Child("metadata"), p.GetMetadata(), metadataKey, anyText)
	for _, key := range reservedMetadata {
		if _, ok := p.GetMetadata()[key]; ok {
			c.refuse(at.Child("metadata").Key(key), "GKE reserves this key: remove it")
		}
	}
}

func (c *checker) nodeKey(at field.Path, key string) {
	switch {
	case strings.HasPrefix(key, "sandbox.gke.io/"):
		c.refuse(at, "GKE sets %q itself: remove it, and set `gvisor`", key)
	case SystemKey(key):
		c.warn(at, "%q is in a domain of Kubernetes or GKE, which may refuse or overwrite it", key)
	}
}

func (c *checker) accelerators(at field.Path, accelerators []*slipwayv1.Accelerator) {
	distinct(c, at, accelerators, "type", (*slipwayv1.Accelerator).GetType)
	for _, a := range accelerators {
		c.match(at, computeName, a.GetType())
		c.match(at, gpuPartition, a.GetPartitionSize())
		if a.GetCount() < 1 {
			c.refuse(at, "%q needs a count of 1 or more", a.GetType())
		}
		if shared := a.GetSharing() != 0; shared && a.GetMaxSharedClients() < 2 || !shared && a.GetMaxSharedClients() != 0 {
			c.refuse(at, "to share %q, set both `sharing` and a `maxSharedClients` of 2 or more; otherwise set neither", a.GetType())
		}
	}
}
