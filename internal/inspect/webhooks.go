package inspect

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A webhook is one that refuses a request when it cannot be asked.
type webhook struct {
	configuration ref
	name          string
	service       ref // zero if it is called by URL
	namespaces    labels.Selector

	// What it intercepts, if its namespaces allow.
	clusterResource    string // one that the control plane needs
	namespaced, leases bool
}

// vitalResources are those outside any namespace that the control plane and the nodes write as they start.
var vitalResources = []struct{ group, name string }{
	{"", "nodes"},
	{"authentication.k8s.io", "tokenreviews"},
	{"authorization.k8s.io", "subjectaccessreviews"},
	{"certificates.k8s.io", "certificatesigningrequests"},
	{"rbac.authorization.k8s.io", "clusterroles"},
	{"rbac.authorization.k8s.io", "clusterrolebindings"},
}

// systemResources are the namespaced ones that GKE writes in kube-system, by group. A webhook
// for its makers' own resources matches that namespace too, but intercepts nothing there.
var systemResources = map[string][]string{
	"": {
		"pods", "services", "endpoints", "configmaps", "secrets", "serviceaccounts", "events",
		"resourcequotas", "limitranges", "persistentvolumeclaims", "replicationcontrollers", "bindings",
	},
	"apps":                      {"deployments", "replicasets", "daemonsets", "statefulsets", "controllerrevisions"},
	"autoscaling":               {"horizontalpodautoscalers"},
	"batch":                     {"jobs", "cronjobs"},
	"coordination.k8s.io":       {"leases"},
	"discovery.k8s.io":          {"endpointslices"},
	"events.k8s.io":             {"events"},
	"networking.k8s.io":         {"networkpolicies"},
	"policy":                    {"poddisruptionbudgets"},
	"rbac.authorization.k8s.io": {"roles", "rolebindings"},
}

func (o *Objects) addValidatingWebhooks(c *admissionv1.ValidatingWebhookConfiguration) {
	for i := range c.Webhooks {
		o.addWebhook("ValidatingWebhookConfiguration", &c.ObjectMeta, &c.Webhooks[i])
	}
}

func (o *Objects) addMutatingWebhooks(c *admissionv1.MutatingWebhookConfiguration) {
	for _, w := range c.Webhooks {
		o.addWebhook("MutatingWebhookConfiguration", &c.ObjectMeta, &admissionv1.ValidatingWebhook{
			Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy,
			NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector,
		})
	}
}

func (o *Objects) addWebhook(kind string, m *metav1.ObjectMeta, w *admissionv1.ValidatingWebhook) {
	kept := webhook{configuration: refOf(kind, m), name: w.Name, namespaces: selectorOrAll(w.NamespaceSelector)}
	if service := w.ClientConfig.Service; service != nil {
		kept.service = ref{"Service", service.Namespace, service.Name}
	}
	failsOpen := w.FailurePolicy != nil && *w.FailurePolicy == admissionv1.Ignore
	if failsOpen || len(w.Rules) == 0 || managedByGKE(m) || strings.HasSuffix(m.Name, ".gke.io") || kept.service.inGKENamespace() {
		return
	}
	// An objectSelector that asks for a label is for objects that opt in, which GKE's do not.
	if selectorOrAll(w.ObjectSelector).Matches(labels.Set{}) {
		kept.noteResources(w.Rules)
	}
	o.webhooks = append(o.webhooks, kept)
}

func (w *webhook) noteResources(rules []admissionv1.RuleWithOperations) {
	for _, r := range vitalResources {
		if intercepts(rules, admissionv1.ClusterScope, r.group, r.name) {
			w.clusterResource = r.name
			break
		}
	}
	for group, names := range systemResources {
		w.namespaced = w.namespaced || slices.ContainsFunc(names, func(name string) bool { return intercepts(rules, admissionv1.NamespacedScope, group, name) })
	}
	w.leases = intercepts(rules, admissionv1.NamespacedScope, "coordination.k8s.io", "leases")
}

func intercepts(rules []admissionv1.RuleWithOperations, scope admissionv1.ScopeType, group, resource string) bool {
	isGroup := func(g string) bool { return g == "*" || g == group }
	isResource := func(pattern string) bool {
		name, sub, _ := strings.Cut(pattern, "/")
		return (name == "*" || name == resource) && (sub == "" || sub == "*" || sub == "status")
	}
	writes := func(o admissionv1.OperationType) bool { return o != admissionv1.Connect }
	return slices.ContainsFunc(rules, func(r admissionv1.RuleWithOperations) bool {
		inScope := r.Scope == nil || *r.Scope == admissionv1.AllScopes || *r.Scope == scope
		return inScope && slices.ContainsFunc(r.Operations, writes) && slices.ContainsFunc(r.APIGroups, isGroup) && slices.ContainsFunc(r.Resources, isResource)
	})
}

// failingWebhooks returns a problem for each configuration, about the first webhook in it of which check says something.
func (s *scene) failingWebhooks(check func(webhook) (p problem, found bool)) (problems []problem) {
	told := map[ref]bool{}
	for _, w := range s.objects.webhooks {
		if p, found := check(w); found && !told[w.configuration] {
			told[w.configuration] = true
			p.culprit, p.what = w.configuration, "has the webhook "+quote(w.name)+", which fails closed and "+p.what
			problems = append(problems, p)
		}
	}
	return problems
}

var webhookRule = &Rule{
	Name: "webhook", Severity: risk, When: "An upgrade",
	Finds: "A webhook, not GKE's, that fails closed and intercepts what the cluster needs to start: Kubernetes' own kinds in `kube-system`, " +
		"nodes and their leases, cluster roles and their bindings, reviews, or signing requests",
	Sureness: documented + "; `matchConditions` are not evaluated",
	concerns: func(c Change) bool { return c.upgrades }, kinds: []Kind{namespaces, validatingWebhooks, mutatingWebhooks},
	check: func(s *scene) []problem {
		const (
			effect   = ", so the upgrade may stall while the webhook is down"
			leaveOut = "Set its failurePolicy to Ignore, or add under its namespaceSelector.matchExpressions:\n" +
				"- {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kube-node-lease]}"
		)
		return s.failingWebhooks(func(w webhook) (problem, bool) {
			switch {
			case w.clusterResource != "":
				return problem{
					what:   "intercepts " + w.clusterResource + effect,
					wayOut: "Narrow its rules and leave out kube-system and kube-node-lease, or set:\nfailurePolicy: Ignore",
				}, true
			case w.namespaced && w.namespaces.Matches(s.objects.namespaceLabels(kubeSystem)):
				return problem{what: "intercepts requests in kube-system" + effect, wayOut: leaveOut}, true
			case w.leases && w.namespaces.Matches(s.objects.namespaceLabels("kube-node-lease")):
				return problem{what: "intercepts the nodes' leases" + effect, wayOut: leaveOut}, true
			}
			return problem{}, false
		})
	},
}

var webhookBackendRule = &Rule{
	Name: "webhook-backend", Severity: risk, When: "An upgrade, or `:inspect`",
	Finds:    "A webhook, not GKE's, that fails closed and whose Service has no ready endpoint",
	Sureness: documented,
	concerns: func(c Change) bool { return c.upgrades || c.asItIs }, ofNow: true,
	kinds: []Kind{services, endpointSlices, validatingWebhooks, mutatingWebhooks},
	check: func(s *scene) []problem {
		return s.failingWebhooks(func(w webhook) (problem, bool) {
			return problem{
				others: slices.Values([]ref{w.service}),
				what:   "has no ready endpoint behind " + w.service.String() + ", so all that it intercepts is refused, also during an upgrade",
				wayOut: "Start its backend, delete the webhook, or set:\nfailurePolicy: Ignore",
			}, w.service != (ref{}) && !s.objects.backed[w.service]
		})
	},
}
