package inspect

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
)

const whenMovingToV2 = "To Dataplane V2"

var portlessRule = &Rule{
	Name: "protocol-without-port", Severity: risk, When: whenMovingToV2,
	Finds:    "A policy's entry with a protocol and no `port`",
	Sureness: documented,
	concerns: Change.movesToV2, kinds: policyKinds,
	check: func(s *scene) []problem {
		return s.restrictingPolicies(func(p *policy, d direction) bool { return p.hasPortRange(d, portRange.wholeProtocol) },
			"has an entry under ports with a protocol and no port, which Dataplane V2 does not take to mean every port",
			"Remove the rule's ports to allow all, or name each:\nports: [{protocol: TCP, port: PORT}]")
	},
}

var endPortRule = &Rule{
	Name: "end-port", Severity: risk, When: whenMovingToV2,
	Finds:    "A policy's entry with an `endPort`",
	Sureness: "Known of older Cilium, but not for which versions of GKE",
	concerns: Change.movesToV2, kinds: policyKinds,
	check: func(s *scene) []problem {
		isRange := func(r portRange) bool { return r.last > r.first }
		return s.restrictingPolicies(func(p *policy, d direction) bool { return p.hasPortRange(d, isRange) },
			"has an endPort, which Dataplane V2 may ignore, allowing only the first port of the range",
			"Try it on a cluster of the same version, or name each port:\nports: [{protocol: TCP, port: PORT}]")
	},
}

func (p containerPort) takesNodePort() bool { return 30000 <= p.hostPort && p.hostPort <= 32767 }

var hostPortRule = &Rule{
	Name: "host-port", Severity: risk, When: whenMovingToV2,
	Finds:    "A `hostPort` from 30000 to 32767, which is the range of NodePorts",
	Sureness: "Documented for Cilium, but not for GKE",
	concerns: Change.movesToV2, kinds: []Kind{pods},
	check: func(s *scene) (problems []problem) {
		// A pod on the host's network listens there itself, and needs no forwarding.
		affected := s.where(func(p *pod) bool { return !p.hostNetwork && slices.ContainsFunc(p.ports, containerPort.takesNodePort) })
		for workload, its := range s.grouped(affected, byWorkload) {
			taken := its[0].ports[slices.IndexFunc(its[0].ports, containerPort.takesNodePort)]
			problems = append(problems, problem{
				culprit: workload, pods: slices.Values(its),
				what:   fmt.Sprintf("has hostPort %d, which Dataplane V2 may not forward, as it is in the range of NodePorts", taken.hostPort),
				wayOut: "Choose one below 30000, or use a NodePort Service.",
			})
		}
		return problems
	},
}

// A networkAgent is a DaemonSet that seems to install a CNI plugin or eBPF programs.
type networkAgent struct {
	ref
	mount string
}

// gkeAgents begin the names of GKE's own agents in kube-system, which do not all carry its marks.
var gkeAgents = []string{"anetd", "netd", "calico-node"}

func (o *Objects) addDaemonSet(d *appsv1.DaemonSet) {
	isNamed := func(agent string) bool { return d.Name == agent || strings.HasPrefix(d.Name, agent+"-") }
	if managedByGKE(&d.ObjectMeta) || d.Namespace == kubeSystem && slices.ContainsFunc(gkeAgents, isNamed) {
		return
	}
	for _, v := range d.Spec.Template.Spec.Volumes {
		for _, mount := range []string{"/etc/cni/net.d", "/sys/fs/bpf"} {
			if v.HostPath != nil && strings.HasPrefix(path.Clean(v.HostPath.Path)+"/", mount+"/") {
				o.networkAgents = append(o.networkAgents, networkAgent{refOf("DaemonSet", &d.ObjectMeta), mount})
				return
			}
		}
	}
}

var networkAgentRule = &Rule{
	Name: "cni-or-ebpf", Severity: risk, When: whenMovingToV2,
	Finds:    "A DaemonSet, not GKE's, that mounts `/etc/cni/net.d` or `/sys/fs/bpf`",
	Sureness: guessed,
	concerns: Change.movesToV2, kinds: []Kind{pods, daemonSets},
	check: func(s *scene) (problems []problem) {
		replicas := s.grouped(s.where(func(p *pod) bool { return p.workload.kind == "DaemonSet" }), byWorkload)
		for _, agent := range s.objects.networkAgents {
			problems = append(problems, problem{
				culprit: agent.ref, pods: slices.Values(replicas[agent.ref]),
				what:   "mounts " + agent.mount + ", so it may install a CNI plugin or eBPF programs, which Dataplane V2 does not support",
				wayOut: "Ask its makers whether it works there, or remove it first.",
			})
		}
		return problems
	},
}

// firstIstioOnV2 is the minor version of Istio 1 from which a migration is supported.
const firstIstioOnV2 = 23

var istioTag = regexp.MustCompile(`^[^@]*:v?1\.(\d{1,3})(?:[.@-][^/]*)?$`)

// oldIstioVersion returns "" if the image is new enough, or its tag does not tell.
func oldIstioVersion(image string) string {
	if match := istioTag.FindStringSubmatch(image); match != nil {
		if minor, _ := strconv.Atoi(match[1]); minor < firstIstioOnV2 {
			return "1." + match[1]
		}
	}
	return ""
}

var istioRule = &Rule{
	Name: "istio", Severity: risk, When: whenMovingToV2,
	Finds:    fmt.Sprintf("An `istiod` or `istio-proxy` whose image's tag is below 1.%d", firstIstioOnV2),
	Sureness: guessed,
	concerns: Change.movesToV2, kinds: []Kind{pods},
	check: func(s *scene) (problems []problem) {
		for workload, its := range s.grouped(s.where(func(p *pod) bool { return p.oldIstio != "" }), byWorkload) {
			problems = append(problems, problem{
				culprit: workload, pods: slices.Values(its),
				what:   "seems to run Istio " + its[0].oldIstio + ", which may not survive the migration to Dataplane V2",
				wayOut: fmt.Sprintf("Upgrade Istio to 1.%d or later first, and restart the pods.", firstIstioOnV2),
			})
		}
		return problems
	},
}
