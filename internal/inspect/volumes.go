package inspect

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

type volume struct {
	ref
	claim ref
	bound bool
	// terms are its nodeAffinity, as far as that is about zones. A node must meet all of any one.
	terms [][]zoneRequirement
}

type zoneRequirement struct {
	zones  []string
	negate bool
}

var zoneKeys = []string{"topology.gke.io/zone", corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone}

func (o *Objects) addVolume(v *corev1.PersistentVolume) {
	kept := volume{ref: refOf("PersistentVolume", &v.ObjectMeta), bound: v.Status.Phase == corev1.VolumeBound}
	if claim := v.Spec.ClaimRef; claim != nil && v.Status.Phase != corev1.VolumeReleased {
		kept.claim = claimRef(claim.Namespace, claim.Name)
	}
	if affinity := v.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			kept.terms = append(kept.terms, zoneRequirements(term))
		}
	}
	o.volumes = append(o.volumes, kept)
}

func claimRef(namespace, name string) ref { return ref{"PersistentVolumeClaim", namespace, name} }

func zoneRequirements(term corev1.NodeSelectorTerm) (requirements []zoneRequirement) {
	for _, e := range term.MatchExpressions {
		if negate := e.Operator == corev1.NodeSelectorOpNotIn; slices.Contains(zoneKeys, e.Key) && (negate || e.Operator == corev1.NodeSelectorOpIn) {
			// An older regional disk has both its zones in one value.
			requirements = append(requirements, zoneRequirement{strings.Split(strings.Join(e.Values, "__"), "__"), negate})
		}
	}
	return requirements
}

// usableIn returns those of the zones in which the volume can be attached.
func (v volume) usableIn(zones []string) []string {
	return slices.DeleteFunc(slices.Clone(zones), func(zone string) bool {
		fails := func(r zoneRequirement) bool { return slices.Contains(r.zones, zone) == r.negate }
		return !slices.ContainsFunc(v.terms, func(term []zoneRequirement) bool { return !slices.ContainsFunc(term, fails) })
	})
}

// claimants returns the pods that use each claim, and the claims that are made anew with their pod.
func (s *scene) claimants() (users map[ref][]*pod, ephemeral map[ref]bool) {
	users, ephemeral = map[ref][]*pod{}, map[ref]bool{}
	for _, p := range s.pods {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.claims, p.ephemeralClaims)))) {
			claim := claimRef(p.namespace, name)
			users[claim] = append(users[claim], p)
			if slices.Contains(p.ephemeralClaims, name) {
				ephemeral[claim] = true
			}
		}
	}
	return users, ephemeral
}

func (v volume) problem(users map[ref][]*pod, what, wayOut string) problem {
	p := problem{culprit: v.ref, pods: slices.Values(users[v.claim]), what: what, wayOut: wayOut}
	if v.claim != (ref{}) {
		p.others = slices.Values([]ref{v.claim})
	}
	return p
}

func (c Change) emptiesAZone() bool {
	before, _ := c.before.zonesWithNodes()
	after, known := c.after.zonesWithNodes()
	return known && slices.ContainsFunc(before, func(zone string) bool { return !slices.Contains(after, zone) })
}

var volumeRule = &Rule{
	Name: "stranded-volume", Severity: breaks, When: "A zone loses its last pool with nodes",
	Finds:    "A bound PersistentVolume whose `nodeAffinity` fits no zone that keeps nodes",
	Sureness: reported,
	concerns: Change.emptiesAZone, kinds: []Kind{pods, volumes},
	check: func(s *scene) (problems []problem) {
		before, _ := s.before.zonesWithNodes()
		after, _ := s.after.zonesWithNodes()
		users, ephemeral := s.claimants()
		for _, v := range s.objects.volumes {
			if had := v.usableIn(before); v.bound && !ephemeral[v.claim] && len(had) > 0 && len(v.usableIn(after)) == 0 {
				needed := slices.Sorted(slices.Values(append(had[:1:1], after...)))
				problems = append(problems, v.problem(users,
					"can be attached only in "+strings.Join(had, " or ")+", where no nodes will be left, so no pod that uses it can start",
					"Restore a snapshot of it in another zone first, or keep nodes there too:\nnodeLocations: ["+strings.Join(needed, ", ")+"]"))
			}
		}
		return problems
	},
}
