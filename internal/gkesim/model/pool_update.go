package model

import (
	"maps"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

// A poolEdit is an UpdateNodePool request at work on a pool.
type poolEdit struct {
	env     Env
	cluster *Cluster
	pool    *pb.NodePool
	config  *pb.NodeConfig
	*pb.UpdateNodePoolRequest
}

type poolUpdate struct {
	recreates bool
	apply     func(poolEdit) error
}

func live(assign func(poolEdit)) poolUpdate {
	return poolUpdate{apply: func(e poolEdit) error { assign(e); return nil }}
}

func rolling(assign func(poolEdit)) poolUpdate {
	return poolUpdate{recreates: true, apply: live(assign).apply}
}

// poolUpdates holds every field of UpdateNodePoolRequest that is modelled.
var poolUpdates = map[string]poolUpdate{
	"consolidation_delay":   live(func(e poolEdit) { e.config.ConsolidationDelay = e.ConsolidationDelay }),
	"labels":                live(func(e poolEdit) { e.config.Labels = e.Labels.Labels }),
	"locations":             live(func(e poolEdit) { e.cluster.spread(e.pool, e.Locations) }),
	"node_drain_config":     live(func(e poolEdit) { e.pool.NodeDrainConfig = e.NodeDrainConfig }),
	"resource_manager_tags": live(func(e poolEdit) { e.config.ResourceManagerTags = e.ResourceManagerTags }),
	"tags":                  live(func(e poolEdit) { e.config.Tags = e.Tags.Tags }),
	"taints":                live(poolEdit.replaceTaints),
	"maintenance_policy": live(func(e poolEdit) {
		e.pool.MaintenancePolicy = e.MaintenancePolicy
		e.cluster.datePoolExclusion(e.env, e.pool)
	}),
	"taint_config": live(func(e poolEdit) {
		retaint(e.pool, func() { e.config.TaintConfig = e.TaintConfig })
	}),
	"upgrade_settings": live(func(e poolEdit) {
		fill(&e.UpgradeSettings.Strategy, ensure(&e.pool.UpgradeSettings).Strategy)
		e.pool.UpgradeSettings = e.UpgradeSettings
		defaultStrategy(e.pool.UpgradeSettings)
	}),

	"accelerators":             rolling(func(e poolEdit) { e.config.Accelerators = e.Accelerators }),
	"containerd_config":        rolling(func(e poolEdit) { e.config.ContainerdConfig = e.ContainerdConfig }),
	"fast_socket":              rolling(func(e poolEdit) { e.config.FastSocket = e.FastSocket }),
	"flex_start":               rolling(func(e poolEdit) { e.config.FlexStart = e.FlexStart }),
	"gcfs_config":              rolling(func(e poolEdit) { e.config.GcfsConfig = e.GcfsConfig }),
	"gvnic":                    rolling(func(e poolEdit) { e.config.Gvnic = e.Gvnic }),
	"linux_node_config":        rolling(func(e poolEdit) { e.config.LinuxNodeConfig = e.LinuxNodeConfig }),
	"logging_config":           rolling(func(e poolEdit) { e.config.LoggingConfig = e.LoggingConfig }),
	"machine_type":             rolling(func(e poolEdit) { e.config.MachineType = e.MachineType }),
	"max_run_duration":         rolling(func(e poolEdit) { e.config.MaxRunDuration = e.MaxRunDuration }),
	"resource_labels":          rolling(func(e poolEdit) { e.config.ResourceLabels = e.ResourceLabels.Labels }),
	"storage_pools":            rolling(func(e poolEdit) { e.config.StoragePools = e.StoragePools }),
	"windows_node_config":      rolling(func(e poolEdit) { e.config.WindowsNodeConfig = e.WindowsNodeConfig }),
	"workload_metadata_config": rolling(func(e poolEdit) { e.config.WorkloadMetadataConfig = e.WorkloadMetadataConfig }),
	"image":                    rolling(poolEdit.replaceCustomImage),
	"image_project":            rolling(poolEdit.replaceCustomImage),
	"node_network_config":      rolling(poolEdit.mergeNetwork),
	"confidential_nodes": rolling(func(e poolEdit) {
		e.config.ConfidentialNodes = e.ConfidentialNodes
		defaultConfidential(e.config.ConfidentialNodes)
	}),
	"queued_provisioning": rolling(func(e poolEdit) {
		retaint(e.pool, func() { e.pool.QueuedProvisioning = e.QueuedProvisioning })
	}),
	"kubelet_config": rolling(func(e poolEdit) {
		e.config.KubeletConfig = e.KubeletConfig
		e.cluster.defaultKubelet(e.config, 3) // Recorded: an update has another default than a creation.
	}),
	"boot_disk":    {recreates: true, apply: poolEdit.changeDisk},
	"disk_size_gb": {recreates: true, apply: poolEdit.changeDisk},
	"disk_type":    {recreates: true, apply: poolEdit.changeDisk},
	"image_type":   {recreates: true, apply: poolEdit.changeImage},
	"node_version": {recreates: true, apply: poolEdit.changeVersion},
}

func (e poolEdit) replaceTaints() {
	kept := systemTaints(e.pool)
	if i := taintIndex(e.config.Taints, gpuKey); i >= 0 && hasGPU(e.pool) {
		kept = append(kept, e.config.Taints[i])
	}
	e.config.Taints = e.Taints.Taints
	addMissingTaints(e.config, kept)
}

func (e poolEdit) changeDisk() error { return setDisk(e.config, e.DiskType, e.DiskSizeGb, e.BootDisk) }

func (e poolEdit) changeImage() error {
	err := setImage(e.env, e.config, e.ImageType)
	if e.Image+e.ImageProject == "" && e.config.ImageType != customImage {
		e.config.NodeImageConfig = nil
	}
	showOwnImage(e.pool)
	return err
}

func (e poolEdit) changeVersion() (err error) {
	e.pool.Version, err = e.env.resolveNodes(e.cluster, e.pool.Version, e.NodeVersion)
	showOwnImage(e.pool)
	return err
}

func (e poolEdit) replaceCustomImage() {
	e.config.NodeImageConfig = &pb.CustomImageConfig{Image: e.Image, ImageProject: e.ImageProject}
}

// mergeNetwork ignores the parts that cannot change, which clients send back as they read them.
func (e poolEdit) mergeNetwork() {
	network, sent := ensure(&e.pool.NetworkConfig), e.NodeNetworkConfig
	overlay(&network.EnablePrivateNodes, sent.EnablePrivateNodes)
	overlay(&network.NetworkPerformanceConfig, sent.NetworkPerformanceConfig)
	mergeUnknown(network, sent)
}

// UpdatePool returns the change that an UpdateNodePool request asks for.
func UpdatePool(pool string, req *pb.UpdateNodePoolRequest) (Change, error) {
	fields := setFields(req, "name", "project_id", "zone", "cluster_id", "node_pool_id", "etag")
	if len(fields) == 0 {
		return Change{}, observed("empty-pool-update", "At least one of %v must be specified.", slices.Sorted(maps.Keys(poolUpdates)))
	}
	if err := checkManagedKeys(req.GetLabels().GetLabels(), req.GetTaints().GetTaints()); err != nil {
		return Change{}, err
	}
	ch := poolChange(pb.Operation_UPGRADE_NODES, pool, func(env Env, c *Cluster, p *pb.NodePool) error {
		edit := poolEdit{env, c, p, ensure(&p.Config), proto.CloneOf(req)}
		for _, field := range fields {
			if err := poolUpdates[field].apply(edit); err != nil {
				return err
			}
			if poolUpdates[field].recreates {
				healPool(p)
			}
		}
		addSystemLabels(p.Config)
		return nil
	})
	for _, field := range fields {
		update, modelled := poolUpdates[field]
		if !modelled {
			return Change{}, Unmodelled("UpdateNodePoolRequest." + field)
		}
		ch.RecreatesNodes = ch.RecreatesNodes || update.recreates
	}
	ch.admit = func(c *Cluster) error {
		if p := c.Pool(pool); p != nil && !c.autopilot() {
			return checkEtag(req.Etag, p.Etag)
		}
		return CheckPoolAccess(c)
	}
	return ch, nil
}

func poolChange(kind pb.Operation_Type, pool string, edit func(Env, *Cluster, *pb.NodePool) error) Change {
	return Change{Type: kind, Pool: pool, admit: CheckPoolAccess, edit: func(env Env, c *Cluster) error {
		p, err := c.FindPool(pool)
		if err != nil {
			return err
		}
		return edit(env, c, p)
	}}
}

// DeletePool returns the change that removes a pool, even the only one.
func DeletePool(pool string) Change {
	return poolChange(pb.Operation_DELETE_NODE_POOL, pool, func(_ Env, c *Cluster, _ *pb.NodePool) error {
		c.removePool(pool)
		return nil
	})
}

// SetPoolSize returns the change that resizes a pool, autoscaled or not.
func SetPoolSize(pool string, perZone int32) Change {
	return poolChange(pb.Operation_SET_NODE_POOL_SIZE, pool, func(_ Env, c *Cluster, p *pb.NodePool) error {
		p.InitialNodeCount = perZone // initial-count-moves
		healPool(p)
		return c.resize(p, perZone)
	})
}

// SetPoolManagement returns the change that replaces a pool's auto-upgrade and auto-repair.
func SetPoolManagement(pool string, management *pb.NodeManagement) Change {
	return poolChange(pb.Operation_SET_NODE_POOL_MANAGEMENT, pool, func(_ Env, _ *Cluster, p *pb.NodePool) error {
		if management == nil {
			return invented("required-field", "Must provide a management configuration.")
		}
		p.Management = proto.CloneOf(management)
		return nil
	})
}

// RollBackPool returns the change that undoes an unfinished upgrade. Here an upgrade that does not
// finish changes no node, so there is never anything to undo.
func RollBackPool(pool string) Change {
	return poolChange(pb.Operation_UPGRADE_NODES, pool, func(Env, *Cluster, *pb.NodePool) error { return nil })
}

// ErrNotSoaking answers every attempt to cut short a blue-green upgrade, since none soaks here.
var ErrNotSoaking = Invented.Refuse(codes.FailedPrecondition, "no-soak", "The node pool is not in the soak phase of an upgrade.")
