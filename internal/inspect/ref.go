package inspect

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A ref names an object.
type ref struct{ kind, namespace, name string }

func refOf(kind string, m *metav1.ObjectMeta) ref { return ref{kind, m.Namespace, m.Name} }

func (r ref) compare(s ref) int {
	return cmp.Or(strings.Compare(r.namespace, s.namespace), strings.Compare(r.name, s.name), strings.Compare(r.kind, s.kind))
}

// String returns KIND/NAMESPACE/NAME or KIND/NAME.
func (r ref) String() string {
	if r.namespace == "" {
		return quote(r.kind) + "/" + quote(r.name)
	}
	return quote(r.kind) + "/" + quote(r.namespace) + "/" + quote(r.name)
}

// maxName is the length of the longest name that Kubernetes allows.
const maxName = 253

var plainName = regexp.MustCompile(`^[\w.:*-]+$`)

// quote makes users' text safe in a message: short, on one line, and not to be taken for our own words.
func quote(text string) string {
	if !plainName.MatchString(text) {
		text = strconv.QuoteToASCII(text)
	}
	if len(text) > maxName {
		return text[:maxName] + "…"
	}
	return text
}

const kubeSystem = "kube-system"

// inGKENamespace reports whether the object is in a namespace that only GKE puts things in.
func (r ref) inGKENamespace() bool {
	return strings.HasPrefix(r.namespace, "gke-managed-") || r.namespace == "gmp-system" || r.namespace == "gke-gmp-system"
}

// managedByGKE reports whether an object is GKE's own, which its users can neither change nor need to.
// Being in kube-system does not show that, as much is installed there by others.
func managedByGKE(m *metav1.ObjectMeta) bool {
	return ref{namespace: m.Namespace}.inGKENamespace() ||
		m.Labels["addonmanager.kubernetes.io/mode"] == "Reconcile" || m.Annotations["components.gke.io/component-name"] != ""
}
