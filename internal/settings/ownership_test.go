package settings_test

import (
	"slices"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

func TestOtherPeoplesEntriesAreLeftAlone(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, `labels: {ours: a}, networking: {extraPodRanges: [ours]},
		maintenance: {exclusions: [{name: ours, startTime: DAY+20, endTime: DAY+21}]},
		nodePools: [{name: work, labels: {ours: a}, taints: [{key: ours, effect: NO_SCHEDULE}], networkTags: [ours]}]`)
		ours := w.applied()
		w.apply(w.with(`labels: {theirs: b}, networking: {extraPodRanges: [ours, theirs]},
		maintenance: {exclusions: [{name: theirs, startTime: DAY+30, endTime: DAY+31}]},
		nodePools: [{name: theirs}, {name: work, labels: {theirs: b}, networkTags: [ours, theirs],
			taints: [{key: ours, effect: NO_SCHEDULE}, {key: theirs, effect: NO_SCHEDULE}]}]`))
		w.ownOnly(ours)
		w.settled()

		w.apply(parse(t, "nodePools: [{name: work}]"))
		theirs := []string{
			"resourceLabels:{slipway-uid:" + w.Record.UID() + ",theirs:b}", "maintenanceExclusions:{theirs:", "name:theirs",
			"labels:{theirs:b}", "taints:[{key:theirs,effect:NO_SCHEDULE}]", "tags:[theirs]",
		}
		w.shows(append(theirs, "podRangeNames:[theirs]")...)

		// They outlive a replacement too, or are named as lost.
		replaced := w.with("networking: {maxPodsPerNode: 32}")
		warned(t, w.plan(replaced), "spec.networking.extraPodRanges", "not carried over")
		w.apply(replaced)
		w.shows(theirs...)
	})
}

func TestAReplacementCarriesUnmanagedSettings(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, legacy, private, `releaseChannel: STABLE, addons: {backup: true}, observability: {notifications: {topic: news}},
		 networking: {network: shop, podRange: pods, networkPolicy: false},
		controlPlane: {authorizedNetworks: {ranges: [{cidr: 10.1.0.0/16}]}}, nodePools: [{name: work, machineType: n2-standard-2}]`)
		want := parse(t, "networking: {dataplane: V2}, nodePools: [{name: work}]")
		w.ownOnly(parse(t, "nodePools: [{name: work}]"))
		p := w.plan(want)
		if !p.Replaces || !slices.ContainsFunc(p.Steps[1].Changes, func(c *slipwayv1.FieldChange) bool {
			return c.GetField() == "spec.addons.backup" && c.GetNewValue() == "true"
		}) {
			t.Fatalf("the plan does not show what is carried over: %v", p.Proto())
		}
		same(t, w.apply(want), "delete create")
		w.shows("ADVANCED_DATAPATH", "topics/news", "channel:STABLE", "gkeBackupAgentConfig:{enabled:true}", "networks/shop", "clusterSecondaryRangeName:pods",
			"defaultEnablePrivateNodes:true", "cidrBlock:10.1.0.0/16", "machineType:n2-standard-2")
	})
}

func TestAuthorizedNetworksAreOwnedWhole(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "controlPlane: {authorizedNetworks: {ranges: [{cidr: 10.1.0.0/16}]}}")
		ours := w.applied()
		w.apply(parse(t, "controlPlane: {authorizedNetworks: {ranges: [{cidr: 10.1.0.0/16}, {cidr: 0.0.0.0/0}]}}, nodePools: [{name: default}]"))
		w.ownOnly(ours)
		drift := settings.All.Drift(w.input(ours))
		if len(drift) != 1 || drift[0].GetField() != "spec.controlPlane.authorizedNetworks.ranges" || drift[0].Obstacle != "" {
			t.Fatalf("a foreign range gives the drift %v", drift)
		}

		w.apply(parse(t, "nodePools: [{name: default}]"))
		if networks := w.cluster().GetControlPlaneEndpointsConfig().GetIpEndpointsConfig().GetAuthorizedNetworksConfig(); !networks.GetEnabled() || len(networks.GetCidrBlocks()) > 0 {
			t.Fatalf("removing the last range left %v", networks)
		}
	})
}

func TestIPEndpointsComeBackAsDeclared(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "controlPlane: {dnsEndpoint: true, ipEndpoints: false, authorizedNetworks: {ranges: [{cidr: 10.1.0.0/16}]}}")
		warned(t, w.plan(w.applied()), "spec.controlPlane.authorizedNetworks", "no effect")
		w.scope = field.Set{"spec.controlPlane.ipEndpoints"}
		same(t, w.apply(w.with("controlPlane: {ipEndpoints: true}")), "spec.controlPlane.authorizedNetworks")
		w.shows("{enabled:true,cidrBlocks:[{cidrBlock:10.1.0.0/16}]")
	})
}

func TestScope(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, legacy, "labels: {a: one, b: one}, nodePools: [{name: work, nodeLocations: [europe-west1-b]}]")
		want := w.with("labels: {a: two, b: two}, networking: {dataplane: V2}, addons: {backup: true}, nodePools: [{name: work, spot: true}, {name: more}]")
		w.scope = field.Set{"spec.labels[a]"}
		in := w.input(want)
		in.Want = want // the record leaves out what is not in scope, and the planner must too
		same(t, keys(compute(t, in)), "spec.labels")
		same(t, w.apply(want), "spec.labels")
		w.shows("resourceLabels:{a:two,b:one,")

		// GKE moves every pool with the cluster's zones, so they come into scope.
		w.scope = field.Set{"spec.nodeLocations"}
		same(t, w.apply(w.with("nodeLocations: [europe-west1-c]")), "spec.nodeLocations:remove spec.nodePools[work].nodeLocations")
		same(t, w.pool("work").GetLocations(), "europe-west1-b")
	})
}

func TestUnsettingAFieldLeavesItAndSaysSo(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "addons: {backup: true}, labels: {a: b}, nodePools: [{name: work, diskSizeGb: 50}]")
		p := w.plan(parse(t, "nodePools: [{name: work}]"))
		same(t, keys(p), "spec.labels")
		warned(t, p, "spec.addons.backup", "leaves it as it is, true")
		warned(t, p, "spec.nodePools[work].diskSizeGb", "leaves it as it is, 50")
		if len(p.Warnings) != 2 {
			t.Errorf("too many warnings: %v", p.Warnings)
		}
	})
}

func TestTheOwnerLabel(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "labels: {env: dev}")
		empty := w.plan(w.applied()).Proto().GetDigest()
		record := w.Record
		w.abandon()
		w.shows("resourceLabels:{env:dev}")
		w.Record = record // as from a backup
		same(t, keys(settings.Abandonment(w.Name, w.input(nil).Live)), "")

		w.scope = nil
		in := w.input(w.applied())
		if p := compute(t, in); len(p.Steps) != 1 || len(p.Steps[0].Changes) > 0 || p.Proto().GetDigest() != empty || len(settings.All.Drift(in)) > 0 {
			t.Fatalf("putting the label back shows as a change: %v", p.Proto())
		}
		in.UID = ""
		same(t, keys(compute(t, in)), "")
		w.scope = field.Set{"spec.description"} // any request puts it back
		w.apply(w.applied())
		w.shows("resourceLabels:{env:dev,slipway-uid:uid-1}")
	})
}

func TestFreeze(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const freeze, machines = "maintenance: {exclusions: [{name: sales, startTime: DAY-1, endTime: DAY+3}]}", "nodePools: [{name: default, diskSizeGb: 50}]"
		consent := plan.Consent{MaxImpact: recreate}
		w := running(t)
		refused(t, w.plan(w.with(freeze+", "+machines)).Check(consent), fault.Frozen, "sales", "ignoreFreeze")
		must(t, w.plan(w.with(freeze)).Check(consent))
		w.apply(w.with(freeze))

		w.ownOnly(spec.WithDefaultPool(nil)) // it holds even if it is someone else's
		p := w.plan(w.with(machines))
		warned(t, p, "spec.maintenance.exclusions", "sales")
		refused(t, p.Check(consent), fault.Frozen)
		must(t, p.Check(plan.Consent{MaxImpact: recreate, IgnoreFreeze: true}))
		w.wait(3 * 24 * time.Hour)
		must(t, w.plan(w.with(machines)).Check(consent))
	})
}

func TestTheDigestFollowsTheChangesAlone(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t)
		want := w.with("labels: {env: dev}, addons: {backup: true}")
		before := w.plan(want).Proto().GetDigest()
		w.tamper(func(c *containerpb.Cluster) { c.ResourceLabels["theirs"] = "x" })
		if w.plan(want).Proto().GetDigest() != before {
			t.Error("a new etag and fingerprint changed the digest")
		}
		w.tamper(func(c *containerpb.Cluster) { c.ResourceLabels["env"] = "prod" })
		if w.plan(want).Proto().GetDigest() == before {
			t.Error("a new old value did not change the digest")
		}
	})
}

func TestUnknownEnumValuesAreNeverWritten(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "releaseChannel: REGULAR")
		w.tamper(func(c *containerpb.Cluster) { c.ReleaseChannel.Channel = 99 })
		w.settled()
		warned(t, w.plan(w.applied()), "spec.releaseChannel", "does not know")
		refused(t, w.plan(w.with("releaseChannel: STABLE")).Check(anything), fault.WrongState, "spec.releaseChannel")
	})
}

func TestAHalfFailedEncryptionIsAskedForAgain(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "security: {secretsEncryption: {key: "+key+"one}}")
		w.tamper(func(c *containerpb.Cluster) {
			c.DatabaseEncryption.CurrentState = containerpb.DatabaseEncryption_CURRENT_STATE_ENCRYPTION_ERROR.Enum()
		})
		same(t, w.apply(w.applied()), "spec.security.secretsEncryption")
	})
}

func TestChangesDuringCreationArePlannedAgainstAProjection(t *testing.T) {
	name, _ := spec.ParseName(regional)
	against := func(created, want *slipwayv1.ClusterSpec) plan.Plan {
		return compute(t, plan.Input{Name: name, UID: uid, Want: want, Owned: created, Scope: field.Set{field.Spec}, Live: settings.All.Projected(name, created), Now: today})
	}
	for _, r := range rows {
		a, b := r.spec(t, r.a), r.spec(t, r.b)
		if p := against(b, b); p.Impact() != inPlace || len(p.Refusals) > 0 || len(p.Steps) > 1 {
			t.Errorf("%s: a spec differs from its own projection: %v %v", r.field, p.Proto(), p.Refusals)
		}
		if p := against(a, b); r.there != immutable && p.Impact() != max(r.there, inPlace) {
			t.Errorf("%s: the impact is %s, want %s", r.field, p.Impact(), r.there)
		}
	}
	minimal := spec.WithDefaultPool(nil)
	p := against(minimal, field.Merge(minimal, parse(t, `minVersion: "1.34", networking: {network: default, podCidr: /14, maxPodsPerNode: 110}`)))
	same(t, keys(p), "")
}

func TestWhatGKEWouldFailLaterIsRefusedAtCreation(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := newWorld(t, regional, gkesim.Options{})
		for text, words := range map[string]string{
			"networking: {podCidr: /21}, nodePools: [{name: work, nodeCount: 3}]":               "spec.networking.podCidr: a /21 has 2048 addresses, and the pools' nodes need 2304",
			"controlPlane: {privateEndpointOnly: true}":                                         "spec.controlPlane.privateEndpointOnly: GKE requires authorized networks",
			"networking: {network: projects/acme-host/global/networks/shared}":                  "spec.networking.podRange: GKE cannot make ranges in a Shared VPC",
			"networking: {subnetwork: projects/acme-host/regions/europe-west1/subnetworks/gke}": "spec.networking.subnetwork: it is in project",
			"autoscaling: {nodeAutoprovisioning: {enabled: true}}":                              "needs limits",
			"nodePools: [{name: work, imageType: TEMPLE_OS}]":                                   "spec.nodePools[work].imageType: TEMPLE_OS is not on offer",
		} {
			refused(t, w.plan(parse(t, text)).Check(anything), fault.InvalidSpec, words)
		}
	})
}
