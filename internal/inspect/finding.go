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
	maxBreaks    = 25  // for each rule
	maxRisks     = 10  // for each rule
	maxSummed    = 500 // named in the finding that sums up the rest of a rule's breaks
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
			preface = "If policies were enforced by " + c.after.enforcer.String() + ": "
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
	if len(problems) <= limit {
		return findings
	}
	rest := problems[limit:]
	summary := &slipwayv1.Finding{
		Rule: r.Name, Severity: severity, Omitted: int32(len(rest)),
		Message: fmt.Sprintf("%sThe same goes for %s, from %s on.", preface, count(len(rest), "more object"), rest[0].culprit),
	}
	if severity == breaks { // an approval covers what it names
		for _, p := range rest[:min(maxSummed, len(rest))] {
			summary.Objects = append(summary.Objects, p.culprit.String())
		}
	}
	return append(findings, summary)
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
