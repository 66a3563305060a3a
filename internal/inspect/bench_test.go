package inspect_test

import (
	"fmt"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway/slipway/internal/inspect"
)

const (
	podsPerPolicy = 15
	pageSize      = 500
)

// A shape is a way to lay out apps, each of which has one policy.
type shape struct {
	name             string
	appsPerNamespace int
	ownLabels        bool
	selector         func(app string) metav1.LabelSelector
}

func byApp(app string) metav1.LabelSelector {
	return metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func allBut(app string) metav1.LabelSelector {
	return metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{app}}, {Key: "tier", Operator: metav1.LabelSelectorOpExists},
	}}
}

var shapes = []shape{
	{"many-namespaces", 4, false, byApp},
	{"one-namespace", 1 << 20, false, byApp},
	{"own-labels", 1 << 20, true, byApp},
	{"empty-selectors", 1 << 20, true, func(string) metav1.LabelSelector { return metav1.LabelSelector{} }},
	{"expressions", 1 << 20, true, allBut},
}

func (s shape) meta(app int, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: fmt.Sprint("team", app/s.appsPerNamespace), Name: name}
}

func (s shape) pod(i int) corev1.Pod {
	app := i / podsPerPolicy
	name := fmt.Sprint("app", app)
	p := corev1.Pod{ObjectMeta: s.meta(app, fmt.Sprint(name, "-abc-", i))}
	p.Labels = map[string]string{"app": name, "tier": fmt.Sprint("tier", app%3), "pod-template-hash": "abc"}
	if s.ownLabels {
		p.Labels["replica"], p.Labels[fmt.Sprint("key", i)] = p.Name, "x"
	}
	p.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: name + "-abc", Controller: new(true)}}
	p.Spec = corev1.PodSpec{NodeName: fmt.Sprint("node", i/30), HostNetwork: i%100 == 0, Containers: []corev1.Container{{
		Name: "app", Image: "app:1", Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: int32(8000 + app)}},
	}}}
	p.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: fmt.Sprintf("10.64.%d.%d", i/250, i%250)}
	return p
}

func (s shape) policy(app int) networkingv1.NetworkPolicy {
	name := fmt.Sprint("app", app)
	peers := []networkingv1.NetworkPolicyPeer{
		{NamespaceSelector: &metav1.LabelSelector{}, PodSelector: new(s.selector(fmt.Sprint("app", app+1)))},
		{IPBlock: &networkingv1.IPBlock{CIDR: "10.0.0.0/8", Except: []string{fmt.Sprintf("10.64.%d.0/24", app%250)}}},
	}
	ports := []networkingv1.NetworkPolicyPort{
		{Port: new(intstr.FromInt(8001 + app))}, {Port: new(intstr.FromString("http"))}, {Port: new(intstr.FromInt(7000 + app)), EndPort: new(int32(9000 + app))},
	}
	return networkingv1.NetworkPolicy{ObjectMeta: s.meta(app, name), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: s.selector(name),
		Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: peers[:1], Ports: ports}},
		Egress:      []networkingv1.NetworkPolicyEgressRule{{To: peers, Ports: ports}},
	}}
}

func (s shape) fill(o *inspect.Objects, pods int) {
	for first := 0; first < pods; first += pageSize {
		page := corev1.PodList{Items: make([]corev1.Pod, 0, pageSize)}
		var policies networkingv1.NetworkPolicyList
		for i := first; i < min(first+pageSize, pods); i++ {
			if page.Items = append(page.Items, s.pod(i)); i%podsPerPolicy == 0 {
				policies.Items = append(policies.Items, s.policy(i/podsPerPolicy))
			}
		}
		o.Add(&page)
		o.Add(&policies)
	}
}

// BenchmarkJudge makes the pages, adds them, and judges the change that most rules concern. heap-MiB is the
// most that the heap has taken from the system so far, so it is exact only for a shape that is run alone.
func BenchmarkJudge(b *testing.B) {
	c := changeOf(b, identity, v2)
	for _, pods := range []int{3_000, 30_000} {
		for _, s := range shapes {
			b.Run(fmt.Sprintf("%s/%d", s.name, pods), func(b *testing.B) {
				for b.Loop() {
					var o inspect.Objects
					if s.fill(&o, pods); len(c.Judge(&o)) == 0 {
						b.Fatal("there are no findings")
					}
				}
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapSys)/(1<<20), "heap-MiB")
			})
		}
	}
}
