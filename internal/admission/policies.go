package admission

import (
	"fmt"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
)

// checkPolicies judges next. What a cluster violated before does not stop a
// change to its record alone, and nothing stops an adoption: both only warn.
func (d *decider) checkPolicies(rev revision, specNamed bool) (warnings []*slipwayv1.Warning, err error) {
	if len(d.config.Policies) == 0 {
		return nil, nil
	}
	var problems fault.List
	observed, declared := d.Record.Status.GetObserved(), field.Combine(d.Record.Owned, rev.old.GetEffectiveSpec())
	before, after := sync.OnceValue(func() *slipwayv1.Cluster { return asRequested(rev.old, observed, declared) }), asRequested(rev.next, observed, declared)
	for _, p := range d.config.Policies {
		var refuses bool
		holds, failure := p.Rule.Holds(after)
		switch action := p.GetAction(); {
		case action == configv1.Policy_WARN || d.is(changev1.Change_ADOPT):
		case action == configv1.Policy_DENY_NEW:
			refuses = !holds && (d.before == nil || p.holds(before())) || d.breaksInGKE(p, rev)
		default:
			refuses = !holds && (specNamed || p.holds(before()))
		}
		if message := p.violation(errorText(failure)); refuses {
			problems.Addf(fault.PolicyViolation, "", "%s", message)
		} else if !holds {
			warnings = append(warnings, &slipwayv1.Warning{Message: message})
		}
	}
	return warnings, problems.Err()
}

// breaksInGKE reports whether a cluster that complies as GKE has it would stop. Its spec can
// tell otherwise: that lacks other people's pools, and the fields that it leaves unset.
func (d *decider) breaksInGKE(p Policy, rev revision) bool {
	observed := d.Record.Status.GetObserved()
	if observed == nil {
		return false
	}
	var set field.Set // unsetting a field changes nothing in GKE, but removing an entry does
	for _, change := range field.Changes(rev.old.GetEffectiveSpec(), rev.next.GetEffectiveSpec()) {
		set = append(set, change.Path)
	}
	for _, path := range rev.changed {
		if settings.All.IsEntry(path) {
			set = append(set, path)
		}
	}
	return p.holds(asGKEHasIt(rev.old, observed)) && !p.holds(asGKEHasIt(rev.next, field.Overlay(observed, rev.next.GetEffectiveSpec(), set)))
}

func (p Policy) holds(c *slipwayv1.Cluster) bool {
	holds, _ := p.Rule.Holds(c)
	return holds
}

// violation tells of one. failure is why the rule could not be evaluated, or "".
func (p Policy) violation(failure string) string {
	message := fmt.Sprintf("policy %s: %s", p.GetName(), p.GetMessage())
	if failure != "" {
		message += " (its rule could not be evaluated: " + failure + ")"
	}
	return message
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// asRequested completes a cluster's spec for the policies that decide on a request. Unsetting a switch
// or one of GKE's own fields leaves it as it was observed, so that is what they must judge, and not the
// creation default. declared is the earlier specs, whose entries go when they are unset.
func asRequested(c *slipwayv1.Cluster, observed, declared *slipwayv1.ClusterSpec) *slipwayv1.Cluster {
	set, defaulted := field.FlattenSpec(c.GetEffectiveSpec()), field.Leaves(settings.All.WithCreationDefaults(nil))
	var features, kept field.Set
	switches := map[field.Path]field.Path{} // by the feature that each turns on
	owned := field.Leaves(declared).Index()
	for path, value := range field.FlattenSpec(observed) {
		switch element, inElement := path.Element(); {
		case inElement && set.Text(element) == "":
		case path.InObject():
			if _, isSet := set[path]; !isSet && (!owned.Covers(path) || !settings.All.IsEntry(path)) {
				kept = append(kept, path)
			}
		case (value == "true" || value == "false") && !settings.All.IsEntry(path), defaulted.Covers(path):
			feature := field.Path(strings.TrimSuffix(string(path), ".enabled")) // details imply it
			features, switches[feature] = append(features, feature), path
		}
	}
	for _, unset := range features.Without(set.Paths()) {
		kept = append(kept, switches[unset])
	}
	seen := proto.CloneOf(c)
	seen.Spec = settings.All.WithCreationDefaults(field.Overlay(c.GetEffectiveSpec(), observed, kept))
	return seen
}
