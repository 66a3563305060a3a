package inspect

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A pod is one that runs, or is yet to.
type pod struct {
	ref
	workload  ref
	labels    labels.Set
	node      string
	addresses []netip.Prefix // the primary one first
	ports     []containerPort

	hostNetwork bool
	clusterDNS  bool // it resolves names through the cluster's DNS
	system      bool // it is GKE's own, or may be
	evictable   bool // a drain evicts it, and asks its budget first

	account string
	token   *bool // whether it has its account's token; nil leaves that to the account
	hasKey  bool  // of a Google service account

	claims, ephemeralClaims []string
	oldIstio                string // the version, if it is too old for Dataplane V2
}

type containerPort struct {
	port
	name     string
	hostPort int32
}

func (o *Objects) addPod(p *corev1.Pod) {
	if p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed || p.DeletionTimestamp != nil {
		return
	}
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	kept := &pod{
		ref: refOf("Pod", &p.ObjectMeta), workload: workloadOf(p), labels: maps.Clone(p.Labels), node: p.Spec.NodeName,
		addresses: parseAddresses(p.Status.PodIP), hostNetwork: p.Spec.HostNetwork, clusterDNS: usesClusterDNS(&p.Spec),
		system:  p.Namespace == kubeSystem || managedByGKE(&p.ObjectMeta),
		account: cmp.Or(p.Spec.ServiceAccountName, "default"),
	}
	kept.evictable = !mirror && kept.workload.kind != "DaemonSet" && kept.node != "" && p.Status.Phase != corev1.PodPending
	if automount := p.Spec.AutomountServiceAccountToken; automount != nil {
		kept.token = new(*automount)
	}
	for _, ip := range p.Status.PodIPs {
		if ip.IP != p.Status.PodIP {
			kept.addresses = append(kept.addresses, parseAddresses(ip.IP)...)
		}
	}
	each(p.Spec.InitContainers, kept.addContainer)
	each(p.Spec.Containers, kept.addContainer)
	each(p.Spec.Volumes, kept.addVolume)
	o.pods = append(o.pods, kept)
}

func usesClusterDNS(s *corev1.PodSpec) bool {
	// On the host's network, ClusterFirst falls back to the node's resolver.
	return s.DNSPolicy == corev1.DNSClusterFirstWithHostNet || !s.HostNetwork && cmp.Or(s.DNSPolicy, corev1.DNSClusterFirst) == corev1.DNSClusterFirst
}

func (p *pod) addContainer(c *corev1.Container) {
	for _, declared := range c.Ports {
		p.ports = append(p.ports, containerPort{port{cmp.Or(declared.Protocol, tcp), declared.ContainerPort}, declared.Name, declared.HostPort})
	}
	p.hasKey = p.hasKey || slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "GOOGLE_APPLICATION_CREDENTIALS" })
	if c.Name == "istio-proxy" || c.Name == "discovery" && p.labels["app"] == "istiod" {
		p.oldIstio = cmp.Or(p.oldIstio, oldIstioVersion(c.Image))
	}
}

func (p *pod) addVolume(v *corev1.Volume) {
	isToken := func(s corev1.VolumeProjection) bool {
		return s.ServiceAccountToken != nil && s.ServiceAccountToken.Audience == "" // one with an audience is not for the API server
	}
	switch {
	case v.PersistentVolumeClaim != nil:
		p.claims = append(p.claims, v.PersistentVolumeClaim.ClaimName)
	case v.Ephemeral != nil:
		p.ephemeralClaims = append(p.ephemeralClaims, p.name+"-"+v.Name)
	case v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, isToken):
		p.token = new(true)
	}
}

func (p *pod) accountRef() ref { return ref{"ServiceAccount", p.namespace, p.account} }

// A CronJob names each Job after itself and the minute since 1970.
var scheduledJob = regexp.MustCompile(`^(.+)-\d{8}$`)

// workloadOf returns what a pod is a replica of, by a name that outlasts restarts and rollouts.
func workloadOf(p *corev1.Pod) ref {
	owner := metav1.GetControllerOfNoCopy(p)
	switch {
	case owner != nil && owner.Kind != "Node":
	case p.GenerateName != "":
		return ref{"Pod", p.Namespace, p.GenerateName + "*"}
	default:
		return refOf("Pod", &p.ObjectMeta)
	}
	switch owner.Kind {
	case "ReplicaSet":
		if name, ok := strings.CutSuffix(owner.Name, "-"+p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
			return ref{"Deployment", p.Namespace, name}
		}
	case "Job":
		if match := scheduledJob.FindStringSubmatch(owner.Name); match != nil {
			return ref{"CronJob", p.Namespace, match[1]}
		}
	}
	return ref{owner.Kind, p.Namespace, owner.Name}
}
