package model

import pb "cloud.google.com/go/container/apiv1/containerpb"

// omitNewerFields makes a new cluster of an old version read as such clusters were recorded, so that
// clients meet replies without these fields. Each version is the first that was seen to have them.
func (c *Cluster) omitNewerFields(sent *pb.Cluster) {
	if c.since("1.32.4-gke.1415000") {
		return
	}
	for _, p := range c.NodePools {
		if network := p.NetworkConfig; network != nil && network.Subnetwork == c.subnet() {
			network.Subnetwork = ""
		}
		if disk := p.Config.BootDisk; disk.GetProvisionedIops()+disk.GetProvisionedThroughput() == 0 {
			p.Config.BootDisk = nil // It only repeats the disk's type and size.
		}
	}
	if c.since("1.30") {
		return
	}
	if sent.ControlPlaneEndpointsConfig == nil {
		c.ControlPlaneEndpointsConfig = nil
	}
	if sent.GetMonitoringConfig().GetComponentConfig() == nil && c.systemMetrics() {
		c.setMetrics(pb.MonitoringComponentConfig_SYSTEM_COMPONENTS)
	}
	for _, p := range c.NodePools {
		delete(p.Config.ResourceLabels, provisioningLabel)
		if p.NetworkConfig != nil {
			fill(&p.NetworkConfig.EnablePrivateNodes, new(false))
		}
	}
}
