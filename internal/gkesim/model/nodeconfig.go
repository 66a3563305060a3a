package model

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"
)

const (
	defaultAccount     = "default"
	scopePrefix        = "https://www.googleapis.com/auth/"
	cloudPlatformScope = scopePrefix + "cloud-platform"
	customImage        = "CUSTOM_CONTAINERD"
	minDiskGB          = 10
)

var (
	hyperdiskFamilies = []string{"a4", "c4", "c4a", "c4d", "m4", "n4", "n4a", "n4d"}
	reservedMetadata  = []string{
		"cluster-location", "cluster-name", "cluster-uid", "configure-sh", "containerd-configure-sh", "enable-os-login",
		"gci-ensure-gke-docker", "gci-metrics-enabled", "gci-update-strategy", "instance-template", "kube-env",
		"startup-script", "user-data",
	}
	networkTagPattern = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
)

func (c *Cluster) defaultNodeConfig(env Env, p *pb.NodePool) error {
	config := ensure(&p.Config)
	if err := checkManagedKeys(config.Labels, config.Taints); err != nil {
		return err
	}
	fill(&config.MachineType, "e2-medium")
	fill(&config.ServiceAccount, defaultAccount)
	fill(&config.ShieldedInstanceConfig, &pb.ShieldedInstanceConfig{EnableIntegrityMonitoring: true})
	ensure(&config.WindowsNodeConfig)
	config.EffectiveCgroupMode = pb.NodeConfig_EFFECTIVE_CGROUP_MODE_V2
	config.OauthScopes = completeScopes(config.OauthScopes)
	if config.Metadata["disable-legacy-endpoints"] == "" {
		put(&config.Metadata, "disable-legacy-endpoints", "true")
	}
	if c.workloadIdentity() {
		fill(&ensure(&config.WorkloadMetadataConfig).Mode, pb.WorkloadMetadataConfig_GKE_METADATA)
	}
	c.defaultKubelet(config, c.firstParallelPulls(config))
	defaultConfidential(config.ConfidentialNodes)
	addSystemLabels(config)
	return cmp.Or(setImage(env, config, cmp.Or(config.ImageType, defaultImage)), defaultDisk(config), c.addSystemTaints(p))
}

func defaultConfidential(nodes *pb.ConfidentialNodes) {
	if nodes.GetEnabled() {
		fill(&nodes.ConfidentialInstanceType, pb.ConfidentialNodes_SEV)
	}
}

func put(m *map[string]string, key, value string) {
	if *m == nil {
		*m = map[string]string{}
	}
	(*m)[key] = value
}

// completeScopes adds what logging and monitoring need, unless a wider scope has it.
func completeScopes(scopes []string) []string {
	needed := []string{"logging.write", "monitoring"}
	switch {
	case len(scopes) == 0:
		needed = []string{"devstorage.read_only", "logging.write", "monitoring", "service.management.readonly", "servicecontrol", "trace.append"}
	case slices.Contains(scopes, cloudPlatformScope):
		return scopes
	}
	for _, scope := range needed {
		if !slices.Contains(scopes, scopePrefix+scope) {
			scopes = append(scopes, scopePrefix+scope)
		}
	}
	return scopes
}

// firstParallelPulls returns how many images the nodes of a new pool pull at once; 0 is unset.
func (c *Cluster) firstParallelPulls(config *pb.NodeConfig) int32 {
	switch {
	case !c.since("1.33"):
		return 0
	case config.GetEphemeralStorageLocalSsdConfig().GetLocalSsdCount() > 0:
		return 3
	}
	return 2
}

func (c *Cluster) defaultKubelet(config *pb.NodeConfig, parallelPulls int32) {
	kubelet := ensure(&config.KubeletConfig)
	inherited := c.GetNodePoolDefaults().GetNodeConfigDefaults().GetNodeKubeletConfig().GetInsecureKubeletReadonlyPortEnabled()
	fill(&kubelet.InsecureKubeletReadonlyPortEnabled, &inherited)
	fill(&kubelet.MaxParallelImagePulls, parallelPulls)
}

func setImage(env Env, config *pb.NodeConfig, image string) error {
	config.ImageType = strings.ToUpper(image)
	switch {
	case config.ImageType == customImage: // The server config does not list it.
	case !slices.Contains(env.Versions.ValidImageTypes, config.ImageType):
		return invented("image-type", "Image type %q is not one of %v.", image, env.Versions.ValidImageTypes)
	case !strings.HasSuffix(config.ImageType, "_CONTAINERD"):
		return observed("image-type", "Creation of node pools using node images based on Docker container runtimes is not supported.")
	}
	return nil
}

// showOwnImage names GKE's image on a pool that has no custom one, from the versions that were recorded to.
// The name's form is GKE's, but not its build.
func showOwnImage(p *pb.NodePool) {
	const project = "gke-node-images"
	if image := p.GetConfig().GetNodeImageConfig(); image != nil && image.ImageProject != project {
		return
	}
	ensure(&p.Config).NodeImageConfig = nil
	since := func(version string) bool { return compareVersions(p.Version, version) >= 0 }
	if p.Config.ImageType == defaultImage && (since("1.35.3") || since("1.34.8") && !since("1.35")) {
		p.Config.NodeImageConfig = &pb.CustomImageConfig{Image: "gke-" + strings.ReplaceAll(p.Version, ".", "") + "-cos", ImageProject: project}
	}
}

func runsWindows(p *pb.NodePool) bool {
	return strings.HasPrefix(p.GetConfig().GetImageType(), "WINDOWS")
}

// checkLinuxPool keeps somewhere for GKE's own pods to run.
func checkLinuxPool(_ Env, c *Cluster) error {
	if len(c.NodePools) == 0 || slices.ContainsFunc(c.NodePools, func(p *pb.NodePool) bool { return !runsWindows(p) }) {
		return nil
	}
	return observed("windows-needs-linux", "WINDOWS_SAC and WINDOWS_LTSC image families require at least one other Linux node pool "+
		"(e.g. COS_CONTAINERD, COS, UBUNTU) in the cluster.")
}

func defaultDisk(config *pb.NodeConfig) error {
	kind := "pd-balanced"
	if slices.Contains(hyperdiskFamilies, machineFamily(config)) {
		kind = "hyperdisk-balanced"
	}
	kindSent, sizeSent, boot := config.DiskType, int64(config.DiskSizeGb), config.BootDisk
	config.DiskType, config.DiskSizeGb, config.BootDisk = kind, 100, nil
	return setDisk(config, kindSent, sizeSent, boot)
}

// setDisk takes the disk in either of its spellings, and writes both.
func setDisk(config *pb.NodeConfig, kind string, sizeGB int64, boot *pb.BootDisk) error {
	kind, sizeGB = cmp.Or(kind, boot.GetDiskType()), cmp.Or(sizeGB, boot.GetSizeGb())
	switch {
	case cmp.Or(boot.GetDiskType(), kind) != kind || cmp.Or(boot.GetSizeGb(), sizeGB) != sizeGB:
		return invented("boot-disk-agrees", "boot_disk must agree with disk_type and disk_size_gb.")
	case sizeGB != 0 && (sizeGB < minDiskGB || sizeGB > math.MaxUint16):
		return invented("disk-size", "The disk size must be between %d and %d GB, but is %d.", minDiskGB, math.MaxUint16, sizeGB)
	}
	overlay(&config.DiskType, kind)
	overlay(&config.DiskSizeGb, int32(sizeGB))
	disk := ensure(&config.BootDisk)
	mergeFields(disk, boot)
	disk.DiskType, disk.SizeGb = config.DiskType, int64(config.DiskSizeGb)
	return nil
}

func checkNodeConfig(_ *Cluster, p *pb.NodePool) error {
	config := p.GetConfig()
	for _, key := range reservedMetadata {
		if _, set := config.GetMetadata()[key]; set {
			return invented("metadata-injected", "Metadata key %q is reserved.", key)
		}
	}
	for _, tag := range config.GetTags() {
		if !networkTagPattern.MatchString(tag) {
			return invented("tag-syntax", "Network tag %q must comply with RFC 1035.", tag)
		}
	}
	return checkResourceLabels(config.GetResourceLabels())
}

func checkSwap(_ *Cluster, p *pb.NodePool) error {
	swap := p.GetConfig().GetLinuxNodeConfig().GetSwapConfig()
	if !swap.GetEnabled() && (swap.GetPerformanceProfile() != nil || swap.GetEncryptionConfig() != nil) {
		return observed("swap-disabled", "Swap is disabled, no other swapConfig fields can be set.")
	}
	return nil
}
