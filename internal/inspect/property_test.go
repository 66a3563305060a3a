package inspect

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// checkSeeded tries the same worlds on every run. -rapid.seed=0 tries others.
func checkSeeded(t *testing.T, property func(*rapid.T)) {
	if !given("rapid.seed") {
		if err := flag.Set("rapid.seed", "53"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

func given(name string) (found bool) {
	flag.Visit(func(f *flag.Flag) { found = found || f.Name == name })
	return found
}

func oneOf[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "choice") }

func upTo[T any](t *rapid.T, most int, draw func(*rapid.T) T) []T {
	values := make([]T, rapid.IntRange(0, most).Draw(t, "count"))
	for i := range values {
		values[i] = draw(t)
	}
	return values
}

// The values are few, so that selectors often match.
func drawLabel(t *rapid.T) (key, value string) {
	return oneOf(t, "k8s-app", "tier", corev1.LabelMetadataName), oneOf(t, kubeDNS, kubeSystem, "shop")
}

func drawLabels(t *rapid.T) map[string]string {
	all := map[string]string{}
	for range oneOf(t, 0, 1, 2) {
		key, value := drawLabel(t)
		all[key] = value
	}
	return all
}

func drawSelector(t *rapid.T) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: upTo(t, 2, func(t *rapid.T) metav1.LabelSelectorRequirement {
		key, value := drawLabel(t)
		return oneOf(t,
			metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value, "shop"}},
			metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{value}},
			metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpExists},
			metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpDoesNotExist})
	})}
}

func drawPeer(t *rapid.T) networkingv1.NetworkPolicyPeer {
	return oneOf(t,
		networkingv1.NetworkPolicyPeer{PodSelector: drawSelector(t)},
		networkingv1.NetworkPolicyPeer{NamespaceSelector: drawSelector(t), PodSelector: oneOf(t, nil, drawSelector(t))},
		networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{
			CIDR: oneOf(t, "0.0.0.0/0", "10.64.0.0/16", "169.254.0.0/16", "::/0"), Except: oneOf(t, nil, []string{"10.64.0.0/29"}),
		}})
}

func drawPort(t *rapid.T) networkingv1.NetworkPolicyPort {
	p := oneOf(t,
		networkingv1.NetworkPolicyPort{Port: new(intstr.FromInt32(oneOf[int32](t, 53, 80, 443)))},
		networkingv1.NetworkPolicyPort{Port: new(intstr.FromInt32(50)), EndPort: new(int32(90))},
		networkingv1.NetworkPolicyPort{Port: new(intstr.FromString("dns"))},
		networkingv1.NetworkPolicyPort{})
	p.Protocol = oneOf(t, nil, new(udp))
	return p
}

func drawEgressRule(t *rapid.T) networkingv1.NetworkPolicyEgressRule {
	return networkingv1.NetworkPolicyEgressRule{To: upTo(t, 2, drawPeer), Ports: upTo(t, 2, drawPort)}
}

type world struct {
	pods     []corev1.Pod
	policies []networkingv1.NetworkPolicy
}

func drawWorld(t *rapid.T) (w world) {
	for i := range oneOf(t, 3, 8, 70) { // the last fills more than one word of a set
		w.pods = append(w.pods, corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: oneOf(t, "shop", kubeSystem), Name: fmt.Sprint("pod", i), Labels: drawLabels(t)},
			Spec: corev1.PodSpec{HostNetwork: i%7 == 2, Containers: []corev1.Container{{
				Ports: oneOf(t, nil, []corev1.ContainerPort{{Name: "dns", Protocol: udp, ContainerPort: 53}}),
			}}},
			Status: corev1.PodStatus{PodIP: fmt.Sprint("10.64.0.", i)},
		})
	}
	for i := range oneOf(t, 1, 2, 5) {
		p := networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: oneOf(t, "shop", kubeSystem), Name: fmt.Sprint("policy", i)}}
		p.Spec.PodSelector, p.Spec.Egress = *drawSelector(t), upTo(t, 2, drawEgressRule)
		p.Spec.PolicyTypes = oneOf(t, []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}, nil)
		w.policies = append(w.policies, p)
	}
	return w
}

func (w world) objects() *Objects {
	var o Objects
	o.Add(&corev1.PodList{Items: w.pods})
	o.Add(&networkingv1.NetworkPolicyList{Items: w.policies})
	return &o
}

func drawChange(t *rapid.T) Change {
	drawState := func(by enforcer) state {
		return state{network: network{by, oneOf(t, false, true), oneOf(t, false, true)}, pools: map[string]pool{"main": {gkeMetadata: true}}}
	}
	return Change{before: drawState(oneOf(t, noEnforcer, calico, dataplaneV2)), after: drawState(oneOf(t, dataplaneV2, calico, noEnforcer))}
}

func TestAnAllowanceNeverCutsAConnection(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		w, c := drawWorld(t), drawChange(t)
		before := newScene(c, w.objects())
		widened := &w.policies[0].Spec
		if len(widened.PolicyTypes) == 0 && len(widened.Egress) == 0 {
			widened.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress} // or its first egress rule would isolate
		}
		widened.Egress = append(widened.Egress, drawEgressRule(t))
		after := newScene(c, w.objects())
		for _, to := range []destination{before.resolverOf(c.after.network).destination, {addresses: metadataAddress}} {
			for _, at := range []port{dnsUDP, dnsTCP, apiServerPort} {
				if cut := after.cutOff(calico, to, at).without(before.cutOff(calico, to, at)); !cut.empty() {
					t.Fatalf("%v is cut for %v", at, after.example(cut))
				}
			}
		}
	})
}

func TestOrderIsIrrelevant(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		w, c := drawWorld(t), drawChange(t)
		want := c.Judge(w.objects())
		shuffled := world{rapid.Permutation(w.pods).Draw(t, "pods"), rapid.Permutation(w.policies).Draw(t, "policies")}
		got := c.Judge(shuffled.objects())
		if !slices.EqualFunc(got, want, func(a, b *slipwayv1.Finding) bool { return proto.Equal(a, b) }) {
			t.Fatalf("got %v, want %v", got, want)
		}
		// Within a policy, the order may change which example a message gives.
		for _, p := range shuffled.policies {
			slices.Reverse(p.Spec.Egress)
		}
		got = c.Judge(shuffled.objects())
		if !slices.EqualFunc(got, want, func(a, b *slipwayv1.Finding) bool {
			return a.GetRule() == b.GetRule() && slices.Equal(a.GetObjects(), b.GetObjects())
		}) {
			t.Fatalf("with the rules reversed, got %v, want %v", got, want)
		}
	})
}

func TestNoPolicyMeansNoFinding(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		if found := drawChange(t).Judge(world{pods: drawWorld(t).pods}.objects()); len(found) > 0 {
			t.Fatalf("got %v", found)
		}
	})
}

func TestTheIndexAgreesWithMatchingEachPod(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		o := drawWorld(t).objects()
		x := newIndex(o)
		allowed := allowanceOf("shop", []networkingv1.NetworkPolicyPeer{drawPeer(t), drawPeer(t)}, nil)
		for _, s := range allowed.selectors {
			want := x.where(func(p *pod) bool {
				return s.pods.Matches(p.labels) && s.namespaces.Matches(o.namespaceLabels(p.namespace))
			})
			if got := x.selected(s); !slices.Equal(got, want) {
				t.Fatalf("%v selects %b, want %b", s, got, want)
			}
		}
		for _, b := range allowed.blocks {
			if got, want := x.inBlocks([]block{b}), x.where(func(p *pod) bool { return b.overlaps(p.addresses) }); !slices.Equal(got, want) {
				t.Fatalf("%v holds %b, want %b", b, got, want)
			}
		}
	})
}
