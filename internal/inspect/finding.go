package inspect

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// Findings are stored with operations and read by people, so their number and size are bounded.
const (
	maxBreaks    = 25 // for each rule
	maxRisks     = 10 // for each rule
	maxOthers    = 4
	maxPods      = 10
	maxWorkloads = 5
)

// A problem is a finding that is not yet written out. Its sequences, which may be nil, are read only if it is.
type problem struct {
	culprit ref
	others  iter.Seq[ref] // that are at fault with it
	pods    iter.Seq[*pod]
	// what ends a sentence that begins with the culprit. wayOut is whole sentences.
	what, wayOut string
}

func (c Change) findings(r *Rule, problems []problem) (findings []*slipwayv1.Finding) {
	severity, limit, preface := r.Severity, maxRisks, ""
	if c.asItIs {
		severity = risk
		if !r.ofNow {
			preface = "If policies were enforced: "
		}
	}
	if severity == breaks {
		limit = maxBreaks
	}
	slices.SortFunc(problems, func(a, b problem) int { return a.culprit.compare(b.culprit) })
	for _, p := range problems[:min(limit, len(problems))] {
		objects, message := p.describe()
		findings = append(findings, &slipwayv1.Finding{Rule: r.Name, Severity: severity, Objects: objects, Message: preface + message})
	}
	if more := len(problems) - limit; more > 0 {
		findings = append(findings, &slipwayv1.Finding{
			Rule: r.Name, Severity: severity,
			Message: fmt.Sprintf("%sThe same goes for %s, from %s on.", preface, count(more, "more object"), problems[limit].culprit),
		})
	}
	return findings
}

func (p problem) describe() (objects []string, message string) {
	objects, message = []string{p.culprit.String()}, p.culprit.String()+" "+p.what+"."
	if p.others != nil {
		for other := range p.others {
			if objects = append(objects, other.String()); len(objects) > maxOthers {
				break
			}
		}
	}
	if p.pods != nil {
		named, summary := describePods(p.pods)
		for _, affected := range named {
			if affected != p.culprit {
				objects = append(objects, affected.String())
			}
		}
		message += summary
	}
	return objects, message + " " + p.wayOut
}

// describePods names a pod of each workload before a second of any, so that a large one does not hide the rest.
func describePods(pods iter.Seq[*pod]) (named []ref, summary string) {
	var replicas []ref
	var workloads []string
	total, seen := 0, map[ref]bool{}
	var last ref // replicas mostly come together, which saves looking each up
	for p := range pods {
		total++
		isReplica := p.workload == last || seen[p.workload]
		if last = p.workload; isReplica {
			if len(replicas) < maxPods {
				replicas = append(replicas, p.ref)
			}
			continue
		}
		seen[p.workload] = true
		if len(named) < maxPods {
			named = append(named, p.ref)
		}
		if len(workloads) < maxWorkloads {
			workloads = append(workloads, p.workload.String())
		}
	}
	if total == 0 {
		return nil, ""
	}
	list := strings.Join(workloads, ", ")
	if more := len(seen) - len(workloads); more > 0 {
		list += " and " + count(more, "more workload")
	}
	named = append(named, replicas...)
	return named[:min(maxPods, len(named))], fmt.Sprintf(" This affects %s: %s.", count(total, "pod"), list)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// New returns the BREAKS findings of fresh that shown does not cover. A finding is covered by a BREAKS
// of the same rule and first object, whichever pods that names: pods come and go under new names.
func New(shown, fresh []*slipwayv1.Finding) (added []*slipwayv1.Finding) {
	identity := func(f *slipwayv1.Finding) [2]string {
		if len(f.GetObjects()) == 0 {
			return [2]string{f.GetRule()}
		}
		return [2]string{f.GetRule(), f.GetObjects()[0]}
	}
	known := map[[2]string]bool{}
	for _, f := range shown {
		if f.GetSeverity() == breaks {
			known[identity(f)] = true
		}
	}
	for _, f := range fresh {
		if f.GetSeverity() == breaks && !known[identity(f)] {
			added = append(added, f)
		}
	}
	return added
}
