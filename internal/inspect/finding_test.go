package inspect_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/inspect/breaks"
)

func replica(app, hash string, i int) string {
	return pod(fmt.Sprintf("shop/%s-%s-%d, labels: {app: %s, pod-template-hash: %s}", app, hash, i, app, hash)+ownedBy("ReplicaSet", app+"-"+hash), "10.64.1.5", "")
}

func TestManyAlikeAreGrouped(t *testing.T) {
	objects := list(policy("deny", "policyTypes: [Egress]"))
	for i := range 40 {
		objects = append(objects, replica("big", "abc", i), replica(fmt.Sprint("small", i%7), "def", i))
	}
	found := ofRule(judge(t, changeOf(t, "", calico), objects...), "dns")
	if len(found) != 1 || len(found[0].GetObjects()) != 11 || !slices.Contains(found[0].GetObjects(), "Pod/shop/small6-def-13") {
		t.Fatalf("got %v", found)
	}
	for _, words := range list("80 pods: Deployment/shop/big, ", " and 3 more workloads.") {
		if !strings.Contains(found[0].GetMessage(), words) {
			t.Errorf("%q does not say %q", found[0].GetMessage(), words)
		}
	}
}

func TestFindingsAreBoundedAndTheWorstComeFirst(t *testing.T) {
	var objects []string
	for i := range 100 {
		app := fmt.Sprint("app", i)
		objects = append(objects, replica(app, "abc", 0), policy(app, "podSelector: {matchLabels: {app: "+app+"}}, policyTypes: [Egress]"))
	}
	found := judge(t, changeOf(t, "", calico), objects...)
	if dns := ofRule(found, "dns"); len(dns) != 26 || !strings.Contains(dns[25].GetMessage(), "75 more objects") {
		t.Errorf("got %v", dns)
	}
	if !slices.IsSortedFunc(found, func(a, b *slipwayv1.Finding) int { return cmp.Compare(b.GetSeverity(), a.GetSeverity()) }) {
		t.Errorf("got %v", found)
	}
}

func TestOddNamesAreQuoted(t *testing.T) {
	odd := `"a b\n\e[2J` + strings.Repeat("x", 5000) + `"`
	found := judge(t, changeOf(t, "", calico), web(""), policy(odd, ""))
	if len(found) != 1 {
		t.Fatalf("got %v", found)
	}
	for _, text := range append(found[0].GetObjects()[:1], found[0].GetMessage()) {
		if !strings.HasPrefix(text, `NetworkPolicy/shop/"a b\n\x1b[2J`) || len(text) > 1000 {
			t.Errorf("got %q", text)
		}
	}
}

func TestNewBreaks(t *testing.T) {
	c := changeOf(t, cache, v2)
	onHost := func(name, job string) string {
		return pod("shop/"+name+ownedBy("Job", job), "10.132.0.2", "hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet")
	}
	shown := judge(t, c, egress(), replica("web", "abc", 1), onHost("backup-x", "backup-29000000"))
	restarted := list(egress(), replica("web", "def", 2), onHost("backup-y", "backup-29000060"), ingress())
	if added := breaks.New(shown, judge(t, c, restarted...)); len(added) > 0 {
		t.Errorf("new pods and a new RISK give %v", added)
	}
	another := append(restarted, replica("cart", "abc", 1), policy("cart", "podSelector: {matchLabels: {app: cart}}, policyTypes: [Egress]"))
	if added := breaks.New(shown, judge(t, c, another...)); len(added) != 1 || added[0].GetObjects()[0] != "NetworkPolicy/shop/cart" {
		t.Errorf("a new policy gives %v", added)
	}
	if added := breaks.Among(shown); len(added) != 2 {
		t.Errorf("with nothing shown, got %v", added)
	}
}

func TestNewBreaksAmongThoseThatAreSummedUp(t *testing.T) {
	c := changeOf(t, "", calico)
	broken := func(first, last int) []*slipwayv1.Finding {
		var objects []string
		for i := first; i <= last; i++ {
			app := fmt.Sprintf("app%03d", i)
			objects = append(objects, replica(app, "abc", 0), policy(app, "podSelector: {matchLabels: {app: "+app+"}}, policyTypes: [Egress]"))
		}
		return judge(t, c, objects...)
	}
	for _, s := range []struct {
		name         string
		shown, fresh []*slipwayv1.Finding
		isNew        bool
	}{
		{"one mended", broken(1, 27), broken(2, 27), false},
		{"more", broken(1, 26), broken(1, 60), true},
		{"another in the place of one", broken(1, 30), broken(2, 31), true},
		{"the same, past those that are named", broken(1, 530), broken(1, 530), false},
		{"more, past those that are named", broken(1, 530), broken(1, 531), true},
	} {
		if added := breaks.New(s.shown, s.fresh); len(added) > 0 != s.isNew {
			t.Errorf("%s: got %v", s.name, added)
		}
	}
}

func TestTheAdviceForAVolumeKeepsTheOtherZones(t *testing.T) {
	found := judge(t, changeOf(t, "", onlyZoneC), zonalVolume("europe-west1-b"))
	if len(found) != 1 || !strings.HasSuffix(found[0].GetMessage(), "nodeLocations: [europe-west1-b, europe-west1-c]") {
		t.Errorf("got %v", found)
	}
}
