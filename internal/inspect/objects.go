package inspect

import (
	"net/netip"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// Objects is what the rules need to know of the objects in a cluster. The zero value is empty.
type Objects struct {
	namespaces map[string]labels.Set
	nodes      map[string]node
	accounts   map[ref]account // only those that differ from the default
	pods       []*pod
	policies   []*policy
	peerPorts  int
	budgets    []budget // only those that allow no eviction
	volumes    []volume
	webhooks   []webhook // only those that fail closed

	networkAgents []networkAgent
	loadBalancers []ref
	backed        map[ref]bool   // the Services that lead somewhere
	dnsService    []netip.Prefix // the address of kube-dns
}

type node struct {
	pool, zone string
	addresses  []netip.Prefix
}

type account struct {
	linked    bool // to a Google service account
	tokenless bool
}

// Add takes in one page of a list that a Kind made, and keeps no reference to it.
func (o *Objects) Add(page runtime.Object) {
	if o.namespaces == nil {
		o.namespaces, o.nodes, o.accounts, o.backed = map[string]labels.Set{}, map[string]node{}, map[ref]account{}, map[ref]bool{}
	}
	switch list := page.(type) {
	case *corev1.NamespaceList:
		each(list.Items, o.addNamespace)
	case *corev1.NodeList:
		each(list.Items, o.addNode)
	case *corev1.PodList:
		each(list.Items, o.addPod)
	case *corev1.ServiceList:
		each(list.Items, o.addService)
	case *corev1.ServiceAccountList:
		each(list.Items, o.addAccount)
	case *corev1.PersistentVolumeList:
		each(list.Items, o.addVolume)
	case *networkingv1.NetworkPolicyList:
		each(list.Items, o.addPolicy)
	case *policyv1.PodDisruptionBudgetList:
		each(list.Items, o.addBudget)
	case *appsv1.DaemonSetList:
		each(list.Items, o.addDaemonSet)
	case *discoveryv1.EndpointSliceList:
		each(list.Items, o.addEndpoints)
	case *admissionv1.ValidatingWebhookConfigurationList:
		each(list.Items, o.addValidatingWebhooks)
	case *admissionv1.MutatingWebhookConfigurationList:
		each(list.Items, o.addMutatingWebhooks)
	}
}

func each[Item any](items []Item, add func(*Item)) {
	for i := range items {
		add(&items[i])
	}
}

func (o *Objects) addNamespace(n *corev1.Namespace) {
	o.namespaces[n.Name] = labels.Merge(n.Labels, labels.Set{corev1.LabelMetadataName: n.Name})
}

// namespaceLabels also answers for a namespace that was made after its list was read.
func (o *Objects) namespaceLabels(name string) labels.Set {
	if all, ok := o.namespaces[name]; ok {
		return all
	}
	return labels.Set{corev1.LabelMetadataName: name}
}

func (o *Objects) addNode(n *corev1.Node) {
	kept := node{pool: n.Labels["cloud.google.com/gke-nodepool"], zone: n.Labels[corev1.LabelTopologyZone]}
	for _, a := range n.Status.Addresses {
		if a.Type == corev1.NodeInternalIP {
			kept.addresses = append(kept.addresses, parseAddresses(a.Address)...)
		}
	}
	o.nodes[n.Name] = kept
}

func (o *Objects) addAccount(a *corev1.ServiceAccount) {
	kept := account{linked: a.Annotations[googleAccountAnnotation] != "", tokenless: isFalse(a.AutomountServiceAccountToken)}
	if kept != (account{}) {
		o.accounts[refOf("ServiceAccount", &a.ObjectMeta)] = kept
	}
}

const googleAccountAnnotation = "iam.gke.io/gcp-service-account"

func isFalse(b *bool) bool { return b != nil && !*b }

func (o *Objects) addService(s *corev1.Service) {
	switch at := refOf("Service", &s.ObjectMeta); {
	case s.Spec.Type == corev1.ServiceTypeLoadBalancer:
		o.loadBalancers = append(o.loadBalancers, at)
	case s.Spec.Type == corev1.ServiceTypeExternalName:
		o.backed[at] = true
	case s.Namespace == kubeSystem && s.Name == kubeDNS:
		o.dnsService = parseAddresses(s.Spec.ClusterIP)
	}
}

func (o *Objects) addEndpoints(s *discoveryv1.EndpointSlice) {
	for _, e := range s.Endpoints {
		if !isFalse(e.Conditions.Ready) {
			o.backed[ref{"Service", s.Namespace, s.Labels[discoveryv1.LabelServiceName]}] = true
			return
		}
	}
}
