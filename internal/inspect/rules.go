package inspect

import (
	"cmp"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

const (
	risk   = slipwayv1.Finding_RISK
	breaks = slipwayv1.Finding_BREAKS
)

// A Rule is one way in which a change does harm. What it exports is for the manual.
type Rule struct {
	Name     string
	Severity slipwayv1.Finding_Severity
	// When says which changes it concerns, and Finds what it reports.
	When, Finds string
	// Sureness says how far it can be trusted.
	Sureness string

	concerns func(Change) bool
	// ofNow is set if, for a cluster as it is, the rule tells what is amiss and not what enforcement would do.
	ofNow bool
	kinds []Kind
	// check returns at most one problem for each culprit, in any order.
	check func(*scene) []problem
}

// Rules is every rule. Findings of one severity come in this order.
var Rules = []*Rule{
	dormantRule, dnsRule, hostDNSRule, apiServerRule, metadataRule, volumeRule,
	dnsMissedRule, dnsUnsureRule, dnsTCPRule, dnsIngressRule, metadataUnsureRule, enforcementRule, unprotectedRule,
	ipBlockRule, hostPeerRule, portlessRule, endPortRule, hostPortRule, networkAgentRule, istioRule,
	identityRule, budgetRule, webhookRule, webhookBackendRule, orphanedVolumeRule, loadBalancerRule,
}

// How sure a rule is.
const (
	documented = "Documented"
	reported   = "Reported by users"
	disputed   = "Disputed"
	guessed    = "Documented, but detected by a guess"
)

func (c Change) rules() (rules []*Rule) {
	for _, r := range Rules {
		if r.concerns(c) {
			rules = append(rules, r)
		}
	}
	return rules
}

// Kinds returns what must be read to judge the change. It is empty if no rule concerns the change.
func (c Change) Kinds() (needed []Kind) {
	rules := c.rules()
	for _, k := range Kinds {
		same := func(other Kind) bool { return other.Resource == k.Resource }
		if slices.ContainsFunc(rules, func(r *Rule) bool { return slices.ContainsFunc(r.kinds, same) }) {
			needed = append(needed, k)
		}
	}
	return needed
}

// Judge returns what the change makes worse, the worst first. o must hold all objects of
// the change's Kinds, in any order.
func (c Change) Judge(o *Objects) (findings []*slipwayv1.Finding) {
	rules := c.rules()
	if len(rules) == 0 {
		return nil
	}
	s := newScene(c, o)
	for _, r := range rules {
		findings = append(findings, c.findings(r, r.check(s))...)
	}
	slices.SortStableFunc(findings, func(a, b *slipwayv1.Finding) int { return cmp.Compare(b.GetSeverity(), a.GetSeverity()) })
	return findings
}
