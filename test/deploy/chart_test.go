// Package deploy checks the files in deploy/ as far as that can be done without
// Docker or a cluster. It is a module of its own, to keep Kubernetes' types out
// of the server's. Run it with `make test-deploy`.
package deploy

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

const (
	root  = "../.."
	chart = root + "/deploy/helm/slipway"
	rules = root + "/deploy/monitoring/alerts.yaml"
)

var (
	least = []string{"--values", "testdata/least.yaml"}
	most  = []string{"--values", "testdata/most.yaml", "--set-file", "monitoring.rules=" + rules}
)

// run returns what a program printed, and fails the test if it fails.
func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return out
}

// decode is as strict as the API server: no field may be unknown, repeated or in the wrong case.
func decode[T any](t *testing.T, document string) (object T) {
	t.Helper()
	encoded, err := yaml.YAMLToJSONStrict([]byte(document))
	if err != nil {
		t.Fatalf("%v in\n%s", err, document)
	}
	if problems, err := kjson.UnmarshalStrict(encoded, &object); err != nil || problems != nil {
		t.Fatalf("%v %v in\n%s", err, problems, document)
	}
	return object
}

// A custom resource's spec is known only to its operator.
type custom struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            map[string]any    `json:"spec"`
}

type release struct {
	deployments []appsv1.Deployment
	budgets     []policyv1.PodDisruptionBudget
	service     corev1.Service
	account     corev1.ServiceAccount
	config      corev1.ConfigMap
	custom      []custom
}

func render(t *testing.T, values []string) (r release) {
	t.Helper()
	manifest := run(t, "helm", append([]string{"template", "prod", chart}, values...)...)
	for document := range strings.SplitSeq(string(manifest), "\n---\n") {
		var kind metav1.TypeMeta
		if err := yaml.Unmarshal([]byte(document), &kind); err != nil {
			t.Fatal(err)
		}
		switch kind.APIVersion + " " + kind.Kind {
		case "apps/v1 Deployment":
			r.deployments = append(r.deployments, decode[appsv1.Deployment](t, document))
		case "policy/v1 PodDisruptionBudget":
			r.budgets = append(r.budgets, decode[policyv1.PodDisruptionBudget](t, document))
		case "v1 Service":
			r.service = decode[corev1.Service](t, document)
		case "v1 ServiceAccount":
			r.account = decode[corev1.ServiceAccount](t, document)
		case "v1 ConfigMap":
			r.config = decode[corev1.ConfigMap](t, document)
		case "monitoring.coreos.com/v1 PodMonitor", "monitoring.coreos.com/v1 PrometheusRule":
			r.custom = append(r.custom, decode[custom](t, document))
		default:
			t.Fatalf("an unexpected object:\n%s", document)
		}
	}
	return r
}

// selected names the deployments whose pods a selector matches.
func (r release) selected(selector map[string]string) string {
	var names []string
	for _, d := range r.deployments {
		if labels.SelectorFromSet(selector).Matches(labels.Set(d.Spec.Template.Labels)) {
			names = append(names, d.Name)
		}
	}
	return strings.Join(names, " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestTheObjectsFitTogetherAndAreRestricted(t *testing.T) {
	for name, values := range map[string][]string{"least": least, "most": most} {
		t.Run(name, func(t *testing.T) {
			run(t, "helm", append([]string{"lint", "--strict", chart}, values...)...)
			r := render(t, values)
			equal(t, "deployments and budgets", [2]int{len(r.deployments), len(r.budgets)}, [2]int{2, 2})
			equal(t, "behind the service", r.selected(r.service.Spec.Selector), "prod-slipway-api")
			for _, budget := range r.budgets {
				equal(t, "in the budget", r.selected(budget.Spec.Selector.MatchLabels), budget.Name)
			}
			for _, d := range r.deployments {
				pod := d.Spec.Template.Spec
				equal(t, "in the deployment", r.selected(d.Spec.Selector.MatchLabels), d.Name)
				equal(t, "account", pod.ServiceAccountName, r.account.Name)
				equal(t, "non-root", *pod.SecurityContext.RunAsNonRoot, true)
				equal(t, "seccomp", pod.SecurityContext.SeccompProfile.Type, corev1.SeccompProfileTypeRuntimeDefault)
				limits := pod.Containers[0].SecurityContext
				equal(t, "escalation", *limits.AllowPrivilegeEscalation, false)
				equal(t, "read-only", *limits.ReadOnlyRootFilesystem, true)
				equal(t, "no capabilities", slices.Contains(limits.Capabilities.Drop, "ALL"), true)
				equal(t, "the database's secret", pod.Containers[0].Env[0].ValueFrom.SecretKeyRef.Name, "slipway-database")
			}
		})
	}
}

func TestOptionalValuesTakeEffect(t *testing.T) {
	r := render(t, most)
	equal(t, "Workload Identity", r.account.Annotations["iam.gke.io/gcp-service-account"], "slipway@acme-tools.iam.gserviceaccount.com")
	equal(t, "a ConfigMap beside the secret", r.config.Name, "")
	equal(t, "monitors and rules", len(r.custom), 3)
	api, worker := r.deployments[0].Spec.Template.Spec.Containers[0], r.deployments[1].Spec.Template.Spec.Containers[0]
	equal(t, "pinned by digest", strings.HasPrefix(api.Image, "registry.example.com/slipway@sha256:"), true)
	equal(t, "the API's probe", api.ReadinessProbe.HTTPGet.Scheme, corev1.URISchemeHTTPS)
	equal(t, "the worker's probe", worker.ReadinessProbe.HTTPGet.Scheme, corev1.URISchemeHTTP)
	equal(t, "pooled", slices.Contains(api.Args, "--pooled") && slices.Contains(worker.Args, "--pooled"), true)
}

func TestTheGracePeriodGrowsWithTheTimeouts(t *testing.T) {
	for setting, want := range map[string]struct {
		grace    int64
		variable corev1.EnvVar
	}{
		"gkeWriteTimeoutSeconds=null": {70, corev1.EnvVar{Name: "SLIPWAY_GKE_WRITE_TIMEOUT", Value: "45s"}},
		"gkeWriteTimeoutSeconds=120":  {145, corev1.EnvVar{Name: "SLIPWAY_GKE_WRITE_TIMEOUT", Value: "120s"}},
		"gkeReadTimeoutSeconds=30":    {85, corev1.EnvVar{Name: "SLIPWAY_GKE_READ_TIMEOUT", Value: "30s"}},
	} {
		worker := render(t, append([]string{"--set", setting}, least...)).deployments[1].Spec.Template.Spec
		equal(t, "the grace period with "+setting, *worker.TerminationGracePeriodSeconds, want.grace)
		equal(t, "the variable for "+setting, slices.Contains(worker.Containers[0].Env, want.variable), true)
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for setting, advice := range map[string]string{
		"image.repository=":       "set image.repository",
		"database.secretName=":    "set database.secretName",
		"config.auth.tokens=null": "nobody could sign in",
		"configSecretName=other":  "not both",
		"api.replcas=3":           "replcas",
	} {
		out, err := exec.Command("helm", append([]string{"template", chart, "--set", setting}, least...)...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), advice) {
			t.Errorf("with %s, helm does not say %q: %v\n%s", setting, advice, err, out)
		}
	}
}
