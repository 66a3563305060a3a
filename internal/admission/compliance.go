package admission

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
)

// PolicyDigest changes whenever a verdict could: with the policies' names and rules.
func (c *Config) PolicyDigest() string {
	sum := sha256.New()
	for _, p := range c.Policies {
		fmt.Fprintf(sum, "%q %q", p.GetName(), p.GetRule())
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// Judge holds a record's resource to every policy, whatever its action, with the
// spec that was observed in place of its own. observed is nil if GKE shows no cluster.
func (c *Config) Judge(resource *slipwayv1.Cluster, observed *slipwayv1.ClusterSpec) cluster.Verdict {
	verdict := cluster.Verdict{Policies: c.PolicyDigest(), Violations: map[string]string{}}
	if observed == nil || len(c.Policies) == 0 {
		return verdict
	}
	seen := asGKEHasIt(resource, observed)
	for _, p := range c.Policies {
		if holds, failure := p.Rule.Holds(seen); !holds {
			verdict.Violations[p.GetName()] = errorText(failure)
		}
	}
	return verdict
}

// ViolatedBySpec names the policies that a request would find violated if it repeated a record's resource.
func (c *Config) ViolatedBySpec(resource *slipwayv1.Cluster, observed *slipwayv1.ClusterSpec) (names []string) {
	seen := asRequested(resource, observed, nil)
	for _, p := range c.Policies {
		if !p.holds(seen) {
			names = append(names, p.GetName())
		}
	}
	return names
}

// asGKEHasIt returns a cluster whose spec and effective spec are both what was observed.
// Only what GKE never shows is taken from the record.
func asGKEHasIt(resource *slipwayv1.Cluster, observed *slipwayv1.ClusterSpec) *slipwayv1.Cluster {
	seen := field.ShallowCopy(resource)
	seen.Spec = settings.WithUnobservable(observed, resource.GetEffectiveSpec())
	seen.EffectiveSpec = seen.GetSpec()
	return seen
}

// NoteCompliance adds the condition Compliant, if there are policies. verdict is the
// stored one, or nil if GKE shows no cluster, and since is when it last turned.
func (c *Config) NoteCompliance(status *slipwayv1.ClusterStatus, verdict *cluster.Verdict, since time.Time) {
	if len(c.Policies) == 0 {
		return
	}
	condition := &slipwayv1.Condition{Type: "Compliant", Status: slipwayv1.Condition_UNKNOWN}
	switch {
	case verdict == nil:
		condition.Reason, condition.Message = "Absent", "GKE shows no cluster to judge."
	case verdict.Policies != c.PolicyDigest():
		condition.Reason, condition.Message = "NotJudged", "A worker has yet to judge it by the present policies."
	case len(verdict.Violations) == 0:
		condition.Status, condition.Reason, condition.TransitionTime = slipwayv1.Condition_TRUE, "Complies", timestamppb.New(since)
	default:
		var violations []string
		for _, p := range c.Policies {
			if failure, violated := verdict.Violations[p.GetName()]; violated {
				violations = append(violations, p.violation(failure))
			}
		}
		condition.Status, condition.Reason, condition.TransitionTime = slipwayv1.Condition_FALSE, "PolicyViolation", timestamppb.New(since)
		condition.Message = strings.Join(violations, "; ")
	}
	status.Conditions = append(status.Conditions, condition)
}
