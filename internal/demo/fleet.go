package demo

import (
	"fmt"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// The classes in config.yaml.
const (
	standard = "standard"
	batch    = "batch"
)

// traits say how a cluster differs from the usual, which is on 1.34 and Dataplane V2, and as declared.
type traits uint

const (
	usual traits = 0

	latest      traits = 1 << iota // on 1.35
	old                            // on 1.33
	veryOld                        // on 1.32, which only the extended channel still has
	unenforced                     // on the legacy dataplane, with no network policy
	calico                         // on the legacy dataplane, with Calico
	publicNodes                    // against the policy private-nodes
	resized                        // drifted: someone has raised its autoscaler's limit
	relabelled                     // drifted: someone has changed a label

	drifted = resized | relabelled
)

func (t traits) has(oneOf traits) bool { return t&oneOf != 0 }

// services each have a cluster in three environments.
var services = []struct {
	team, name, class, region string
	dev, staging, prod        traits
}{
	{"storefront", "cart", standard, "europe-west1", usual, usual, usual},
	{"storefront", "catalog", standard, "europe-west1", usual, usual, resized},
	{"storefront", "checkout", standard, "europe-west1", usual, usual, usual},
	{"storefront", "images", standard, "us-central1", latest | unenforced, latest | unenforced, latest | unenforced},
	{"storefront", "reviews", standard, "us-central1", publicNodes, old, old},
	{"storefront", "search", standard, "europe-west4", latest, usual, usual},
	{"storefront", "sessions", standard, "europe-west1", usual, relabelled, usual},
	{"storefront", "web", standard, "europe-west1", latest, latest, resized},

	{"payments", "billing", standard, "europe-west3", usual, old, old},
	{"payments", "cards", standard, "europe-west3", latest | calico, latest | calico, latest | calico},
	{"payments", "fraud", standard, "europe-west3", usual, usual, usual},
	{"payments", "ledger", standard, "europe-west3", old, veryOld, veryOld | calico},
	{"payments", "payouts", standard, "us-east4", usual, usual, relabelled},
	{"payments", "refunds", standard, "us-east4", usual, usual, usual},

	{"data", "dashboards", standard, "us-central1", publicNodes, publicNodes, publicNodes},
	{"data", "etl", batch, "us-central1", latest | unenforced, latest | unenforced, old | unenforced},
	{"data", "forecasts", batch, "us-central1", usual, usual, usual},
	{"data", "ingest", standard, "europe-west4", resized, usual, usual},
	{"data", "notebooks", batch, "us-west1", latest | unenforced | publicNodes, usual, usual},
	{"data", "training", batch, "us-west1", latest, latest, usual},
}

// A member is one cluster of the fleet.
type member struct {
	parent, id string
	cluster    *slipwayv1.Cluster
	traits     traits
}

func (m member) name() string { return m.parent + "/clusters/" + m.id }

func fleet() (members []member) {
	for _, service := range services {
		for env, traits := range map[string]traits{"dev": service.dev, "staging": service.staging, "prod": service.prod} {
			spec := traits.spec()
			spec.Labels = map[string]string{"env": env, "service": service.name}
			cluster := &slipwayv1.Cluster{Team: service.team, Class: service.class, Spec: spec}
			if traits.has(drifted) { // by default Slipway would repair it at once
				cluster.DriftPolicy = slipwayv1.Cluster_REPORT
			}
			members = append(members, member{
				parent:  fmt.Sprintf("projects/%s-%s/locations/%s", service.team, env, service.region),
				id:      service.name + "-" + env,
				cluster: cluster,
				traits:  traits,
			})
		}
	}
	return members
}

func (t traits) spec() *slipwayv1.ClusterSpec {
	spec := &slipwayv1.ClusterSpec{MinVersion: "1.34", Networking: &slipwayv1.Networking{}}
	switch {
	case t.has(latest):
		spec.MinVersion = "1.35"
	case t.has(old):
		spec.MinVersion = "1.33"
	case t.has(veryOld):
		spec.MinVersion, spec.ReleaseChannel = "1.32", slipwayv1.ClusterSpec_EXTENDED
	}
	if t.has(unenforced | calico) {
		spec.Networking.Dataplane, spec.Networking.NetworkPolicy = slipwayv1.Networking_LEGACY, new(t.has(calico))
	}
	if t.has(publicNodes) {
		spec.Networking.PrivateNodes = new(false)
	}
	return spec
}
