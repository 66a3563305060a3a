package inspect

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Kind is a kind of object that some rule reads.
type Kind struct {
	Resource schema.GroupVersionResource
	// Permission is what IAM asks of whoever lists it, such as container.pods.list.
	Permission string
	// NewList returns an empty list to decode one page into.
	NewList func() runtime.Object
}

// Kinds is all that any rule reads. It must never hold Secrets or ConfigMaps.
var Kinds = []Kind{
	namespaces, nodes, pods, services, serviceAccounts, volumes, policies, budgets, daemonSets, endpointSlices, validatingWebhooks, mutatingWebhooks,
}

var (
	namespaces         = kind[corev1.NamespaceList](corev1.SchemeGroupVersion, "namespaces", "container.namespaces.list")
	nodes              = kind[corev1.NodeList](corev1.SchemeGroupVersion, "nodes", "container.nodes.list")
	pods               = kind[corev1.PodList](corev1.SchemeGroupVersion, "pods", "container.pods.list")
	services           = kind[corev1.ServiceList](corev1.SchemeGroupVersion, "services", "container.services.list")
	serviceAccounts    = kind[corev1.ServiceAccountList](corev1.SchemeGroupVersion, "serviceaccounts", "container.serviceAccounts.list")
	volumes            = kind[corev1.PersistentVolumeList](corev1.SchemeGroupVersion, "persistentvolumes", "container.persistentVolumes.list")
	policies           = kind[networkingv1.NetworkPolicyList](networkingv1.SchemeGroupVersion, "networkpolicies", "container.networkPolicies.list")
	budgets            = kind[policyv1.PodDisruptionBudgetList](policyv1.SchemeGroupVersion, "poddisruptionbudgets", "container.podDisruptionBudgets.list")
	daemonSets         = kind[appsv1.DaemonSetList](appsv1.SchemeGroupVersion, "daemonsets", "container.daemonSets.list")
	endpointSlices     = kind[discoveryv1.EndpointSliceList](discoveryv1.SchemeGroupVersion, "endpointslices", "container.endpointSlices.list")
	validatingWebhooks = kind[admissionv1.ValidatingWebhookConfigurationList](admissionv1.SchemeGroupVersion,
		"validatingwebhookconfigurations", "container.validatingWebhookConfigurations.list")
	mutatingWebhooks = kind[admissionv1.MutatingWebhookConfigurationList](admissionv1.SchemeGroupVersion,
		"mutatingwebhookconfigurations", "container.mutatingWebhookConfigurations.list")
)

func kind[List any, Pointer interface {
	*List
	runtime.Object
}](group schema.GroupVersion, resource, permission string) Kind {
	return Kind{Resource: group.WithResource(resource), Permission: permission, NewList: func() runtime.Object { return Pointer(new(List)) }}
}
