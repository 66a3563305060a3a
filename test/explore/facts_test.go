package explore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"

	v1 "github.com/slipway/slipway/gen/slipway/v1"
)

// facts is the settings that histories change, in words of the checker's own. It
// reads them from a spec and from GKE's cluster without the planner's help.
type facts map[string]string

func (f facts) String() string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, key+"="+f[key])
	}
	return cmp.Or(strings.Join(parts, " "), "nothing")
}

// differences returns the keys at which two sets of facts differ.
func (f facts) differences(other facts) (keys []string) {
	for _, side := range []facts{f, other} {
		for key := range side {
			if f[key] != other[key] {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// What a pool can be.
const there, absent = "there", "absent"

// wanted returns what a spec sets.
func wanted(s *v1.ClusterSpec) facts {
	f := facts{}
	set := func(key string, isSet bool, value any) {
		if isSet {
			f[key] = fmt.Sprint(value)
		}
	}
	n, m := cmp.Or(s.GetNetworking(), &v1.Networking{}), s.GetMaintenance()
	set("env", s.GetLabels()["env"] != "", s.GetLabels()["env"])
	set("zones", len(s.GetNodeLocations()) > 0, len(s.GetNodeLocations()))
	set("dataplane", n.GetDataplane() != 0, n.GetDataplane())
	set("policy", n.NetworkPolicy != nil, n.GetNetworkPolicy())
	set("dnsCache", s.GetAddons() != nil && s.GetAddons().DnsCache != nil, s.GetAddons().GetDnsCache())
	set("window", m.GetAnytime() || m.GetDailyStartTime() != "", cmp.Or(m.GetDailyStartTime(), "anytime"))
	set(controlPlaneFloor, s.GetMinVersion() != "", s.GetMinVersion())
	set(nodeFloor, s.GetMinNodeVersion() != "", s.GetMinNodeVersion())
	for _, p := range s.GetNodePools() {
		f[p.GetName()] = there
		set(p.GetName()+".machine", p.GetMachineType() != "", p.GetMachineType())
		set(p.GetName()+".size", p.NodeCount != nil, p.GetNodeCount())
		set(p.GetName()+".max", p.GetAutoscaling() != nil, p.GetAutoscaling().GetMaxNodes())
	}
	return f
}

// shown returns what GKE has.
func (w *world) shown(c *pb.Cluster) facts {
	dataplane := map[pb.DatapathProvider]string{0: "LEGACY", pb.DatapathProvider_LEGACY_DATAPATH: "LEGACY", pb.DatapathProvider_ADVANCED_DATAPATH: "V2"}
	f := facts{
		"env": c.GetResourceLabels()["env"], "zones": fmt.Sprint(len(c.GetLocations())),
		"dataplane": cmp.Or(dataplane[c.GetNetworkConfig().GetDatapathProvider()], "migrating"),
		"dnsCache":  fmt.Sprint(c.GetAddonsConfig().GetDnsCacheConfig().GetEnabled()),
		"window":    cmp.Or(c.GetMaintenancePolicy().GetWindow().GetDailyMaintenanceWindow().GetStartTime(), "anytime"),
		"a":         absent, "b": absent,
	}
	f[controlPlaneFloor], f[nodeFloor] = c.GetCurrentMasterVersion(), w.oldestOfOurs(c)
	f["policy"] = fmt.Sprint(f["dataplane"] == "V2" || c.GetNetworkPolicy().GetEnabled())
	for _, p := range c.GetNodePools() {
		size, _ := w.sim.PoolSize(name.String(), p.GetName())
		pool := p.GetName()
		f[pool], f[pool+".machine"], f[pool+".size"], f[pool+".max"] = there, p.GetConfig().GetMachineType(), fmt.Sprint(size), "0"
		if a := p.GetAutoscaling(); a.GetEnabled() {
			f[pool+".max"] = fmt.Sprint(a.GetMaxNodeCount())
		}
	}
	return f
}

// meet reports whether what GKE has is as wanted.
func (f facts) meet(key, want string) bool {
	return f[key] == want || (key == controlPlaneFloor || key == nodeFloor) && f[key] > want
}

// unmet returns the first of the wanted facts that GKE does not have, or "".
func (f facts) unmet(shown facts, excused func(key string) bool) string {
	for _, key := range slices.Sorted(maps.Keys(f)) {
		pool, isSize := strings.CutSuffix(key, ".size")
		autoscaled := isSize && shown[pool+".max"] != "0" // the manual says that its size is then the autoscaler's
		if !shown.meet(key, f[key]) && !autoscaled && !excused(key) {
			return fmt.Sprintf("%s is %q, not %q", key, shown[key], f[key])
		}
	}
	return ""
}
