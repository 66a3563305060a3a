//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
)

const (
	maxNodeSkew  = 2
	defaultImage = "COS_CONTAINERD"
)

// channelsByMaturity leaves out EXTENDED, which GKE never picks by itself.
var channelsByMaturity = []pb.ReleaseChannel_Channel{pb.ReleaseChannel_STABLE, pb.ReleaseChannel_REGULAR, pb.ReleaseChannel_RAPID}

// DefaultVersions returns what the simulator offers unless told otherwise. As on GKE, lists are
// newest first and no channel's default is its newest.
func DefaultVersions() *pb.ServerConfig {
	channel := func(name pb.ReleaseChannel_Channel, versions ...string) *pb.ServerConfig_ReleaseChannelConfig {
		return &pb.ServerConfig_ReleaseChannelConfig{
			Channel: name, ValidVersions: versions, DefaultVersion: versions[1], UpgradeTargetVersion: versions[1],
		}
	}
	regular := []string{
		"1.35.6-gke.1250000", "1.35.6-gke.1127000", "1.35.1-gke.1396002",
		"1.34.9-gke.1322000", "1.34.8-gke.1278000", "1.33.5-gke.2019000",
	}
	config := &pb.ServerConfig{
		DefaultClusterVersion: regular[1],
		DefaultImageType:      defaultImage,
		ValidImageTypes: []string{
			defaultImage, "COS", "UBUNTU", "UBUNTU_CONTAINERD",
			"WINDOWS_LTSC", "WINDOWS_LTSC_CONTAINERD", "WINDOWS_SAC", "WINDOWS_SAC_CONTAINERD",
		},
		Channels: []*pb.ServerConfig_ReleaseChannelConfig{
			channel(pb.ReleaseChannel_RAPID, "1.36.4-gke.1469000", "1.36.0-gke.3302004", "1.35.6-gke.1250000", "1.34.9-gke.1322000"),
			channel(pb.ReleaseChannel_REGULAR, regular...),
			channel(pb.ReleaseChannel_STABLE, "1.35.1-gke.1396002", "1.34.8-gke.1278000", "1.33.5-gke.2019000", "1.33.2-gke.1240000"),
			channel(pb.ReleaseChannel_EXTENDED, slices.Concat(regular, []string{"1.32.9-gke.1130000", "1.31.13-gke.1040000"})...),
		},
	}
	var all []string
	for _, c := range config.Channels {
		all = append(all, c.ValidVersions...)
	}
	slices.SortFunc(all, func(a, b string) int { return compareVersions(b, a) })
	config.ValidMasterVersions = slices.Compact(all)
	config.ValidNodeVersions = slices.Concat(config.ValidMasterVersions, []string{"1.30.14-gke.1316000"})
	return config
}

// versionNumbers reads "1.34.8-gke.1278000", or any prefix of it, as its four numbers.
func versionNumbers(version string) (numbers [4]int) {
	for i, part := range strings.SplitN(strings.Replace(version, "-gke", "", 1), ".", len(numbers)) {
		numbers[i], _ = strconv.Atoi(part) // What is no number sorts first, and is offered nowhere.
	}
	return numbers
}

func compareVersions(a, b string) int {
	x, y := versionNumbers(a), versionNumbers(b)
	return slices.Compare(x[:], y[:])
}

func minor(version string) int { return versionNumbers(version)[1] }

func hasMinor(versions []string, version string) bool {
	return slices.ContainsFunc(versions, func(v string) bool { return minor(v) == minor(version) })
}

func (c *Cluster) since(version string) bool {
	return compareVersions(c.CurrentMasterVersion, version) >= 0
}

func (c *Cluster) channel() pb.ReleaseChannel_Channel { return c.GetReleaseChannel().GetChannel() }

func exact(version string) bool { return strings.Contains(version, "-gke.") }

// highest returns the newest of the versions that an alias or exact version stands for, or "".
func highest(versions []string, alias string) (best string) {
	for _, v := range versions {
		matches := alias == "latest" || v == alias || strings.HasPrefix(v, alias+".") || strings.HasPrefix(v, alias+"-")
		if matches && compareVersions(v, best) > 0 {
			best = v
		}
	}
	return best
}

// offer returns a channel's versions and its default; without a channel, all that GKE has.
func (env Env) offer(channel pb.ReleaseChannel_Channel) (versions []string, standard string) {
	for _, c := range env.Versions.Channels {
		if c.Channel == channel {
			return c.ValidVersions, c.DefaultVersion
		}
	}
	return env.Versions.ValidMasterVersions, env.Versions.DefaultClusterVersion
}

func (env Env) resolveMaster(channel pb.ReleaseChannel_Channel, alias string) (string, error) {
	offered, standard := env.offer(channel)
	if alias == "" || alias == "-" {
		return standard, nil
	}
	if v := highest(offered, alias); v != "" {
		return v, nil
	}
	known := highest(env.Versions.ValidMasterVersions, alias) != ""
	switch {
	case !known && exact(alias):
		return "", observed("version-unsupported", "Master version %q is unsupported.", alias)
	case !known:
		return "", observed("version-prefix-gone", "No valid versions with the prefix %q found.", alias)
	case exact(alias) && hasMinor(offered, alias) && compareVersions(alias, highest(offered, "1."+strconv.Itoa(minor(alias)))) > 0:
		return alias, nil // A newer channel's patch of a minor that this one has.
	}
	return "", observed("version-not-in-channel", "Master version must be one of %q channel supported versions %v.", channel, offered)
}

func (env Env) resolveNodes(c *Cluster, current, alias string) (string, error) {
	if alias == "" || alias == "-" {
		return c.CurrentMasterVersion, nil
	}
	valid := slices.Concat(env.Versions.ValidNodeVersions, []string{c.CurrentMasterVersion, current})
	usable := slices.DeleteFunc(slices.Clone(valid), func(v string) bool { return !c.since(v) })
	switch v := cmp.Or(highest(usable, alias), highest(valid, alias)); {
	case v != "":
		return v, nil
	case exact(alias):
		return "", invented("version-unsupported", "Node version %q is unsupported.", alias)
	}
	return "", observed("version-prefix-gone", "No valid versions with the prefix %q found.", alias)
}

func createVersion(env Env, c *Cluster) error {
	if c.ReleaseChannel == nil {
		c.ReleaseChannel = &pb.ReleaseChannel{Channel: env.channelFor(c.InitialClusterVersion)}
	} else if err := env.checkChannel(c.channel()); err != nil {
		return err
	}
	version, err := env.resolveMaster(c.channel(), c.InitialClusterVersion)
	c.InitialClusterVersion, c.CurrentMasterVersion = version, version
	return err
}

// channelFor picks the channel of a cluster that named none: the most mature that has its version.
func (env Env) channelFor(alias string) pb.ReleaseChannel_Channel {
	if alias == "latest" {
		alias = highest(env.Versions.ValidMasterVersions, alias)
	}
	for _, channel := range channelsByMaturity {
		if offered, _ := env.offer(channel); highest(offered, alias) != "" {
			return channel
		}
	}
	return pb.ReleaseChannel_REGULAR
}

func (env Env) checkChannel(channel pb.ReleaseChannel_Channel) error {
	if channel == pb.ReleaseChannel_UNSPECIFIED && !env.AllowNoChannel {
		return invented("no-channel-closed", "Clusters must be enrolled in a release channel.")
	}
	return nil
}

func checkExtendedChannel(_ Env, c *Cluster) error {
	var barred string
	switch {
	case c.channel() != pb.ReleaseChannel_EXTENDED:
		return nil
	case c.EnableKubernetesAlpha:
		barred = "alpha features"
	case len(c.GetEnableK8SBetaApis().GetEnabledApis()) > 0:
		barred = "Kubernetes beta APIs"
	case c.GetAddonsConfig().GetConfigConnectorConfig().GetEnabled():
		barred = "Config Connector"
	case slices.ContainsFunc(c.NodePools, runsWindows):
		barred = "Windows node pools"
	default:
		return nil
	}
	return invented("extended-channel-limits", "Clusters in the EXTENDED release channel cannot use %s.", barred)
}

func updateChannel(env Env, c *Cluster, u *pb.ClusterUpdate) error {
	c.ReleaseChannel = u.DesiredReleaseChannel
	if err := env.checkChannel(c.channel()); err != nil {
		return err
	}
	if offered, standard := env.offer(c.channel()); !hasMinor(offered, c.CurrentMasterVersion) {
		return observed("channel-switch-needs-version", "Master version %q cannot be upgraded to releaseChannel %s default version %q.",
			c.CurrentMasterVersion, c.channel(), standard)
	}
	c.trackEndOfSupport(env)
	return c.checkExclusionScopes()
}

func updateMasterVersion(env Env, c *Cluster, u *pb.ClusterUpdate) error {
	from, to := c.CurrentMasterVersion, u.DesiredMasterVersion
	if to != from {
		var err error
		if to, err = env.resolveMaster(c.channel(), to); err != nil {
			return err
		}
	}
	switch {
	case minor(to) > minor(from)+1:
		return observed("no-minor-skip", "Master cannot be upgraded to %q: cannot upgrade the master more than a minor version at a time.", to)
	case minor(to) < minor(from):
		return observed("no-minor-downgrade", "Master cannot be upgraded to %q: specified version is not newer than the current version.", to)
	}
	c.CurrentMasterVersion = to
	if c.autopilot() {
		for _, p := range c.NodePools {
			p.Version = to
		}
	}
	c.trackEndOfSupport(env)
	return nil
}

func checkPoolVersion(c *Cluster, p *pb.NodePool) error {
	switch {
	case !c.since(p.Version):
		return observed("node-not-above-master", "Node version %q cannot be greater than current master version %q.", p.Version, c.CurrentMasterVersion)
	case minor(c.CurrentMasterVersion)-minor(p.Version) > maxNodeSkew:
		return invented("node-skew", "Node pool %q at version %q must be within two minor versions of master version %q.",
			p.Name, p.Version, c.CurrentMasterVersion)
	}
	return nil
}

// endOfSupport is invented: a year after the epoch for the default minor, four months apart for
// its neighbours, and ten months later on the extended channel.
func (c *Cluster) endOfSupport(env Env) time.Time {
	months := 12 + 4*(minor(c.CurrentMasterVersion)-minor(env.Versions.DefaultClusterVersion))
	if c.channel() == pb.ReleaseChannel_EXTENDED {
		months += 10
	}
	return env.Epoch.UTC().Truncate(day).AddDate(0, months, 0)
}
