package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
)

// Impact returns that of the worst step; IN_PLACE if there is none.
func (p Plan) Impact() slipwayv1.Plan_Impact {
	worst := inPlace
	for _, step := range p.Steps {
		worst = max(worst, step.Impact)
	}
	return worst
}

// Proto returns the plan as users see it. The digest covers what the steps
// change and their impacts, and not their order, which may depend on the
// versions that GKE offers that day.
func (p Plan) Proto() *slipwayv1.Plan {
	out := &slipwayv1.Plan{Impact: p.Impact(), Warnings: slices.Clone(p.Warnings)}
	var lines []string
	for _, step := range p.Steps {
		evicts := step.Evicts || step.Impact > inPlace
		out.Steps = append(out.Steps, &slipwayv1.Step{
			Description: step.Description, Fields: step.Changes, Impact: step.Impact, EvictsPods: evicts, PendingEffect: step.PendingEffect,
		})
		out.EvictsPods = out.GetEvictsPods() || evicts
		for _, c := range step.Changes {
			lines = append(lines, digestLine(step.Impact, c))
		}
	}
	slices.Sort(lines)
	digest := sha256.Sum256([]byte(out.GetImpact().String() + strings.Join(lines, "\n")))
	out.Digest = hex.EncodeToString(digest[:16])
	return out
}

// digestLine avoids fmt, as a plan can have tens of thousands of changes.
func digestLine(impact slipwayv1.Plan_Impact, c *slipwayv1.FieldChange) string {
	line := append(make([]byte, 0, 256), impact.String()...)
	for _, text := range []string{c.GetField(), c.GetOldValue(), c.GetNewValue()} {
		line = strconv.AppendQuote(append(line, ' '), text)
	}
	return string(line)
}

// Check returns a *fault.Error unless the plan can be carried out with this consent.
func (p Plan) Check(consent Consent) error {
	if len(p.Refusals) > 0 {
		return p.Refusals.Err()
	}
	wrong := p.exceeds(max(consent.MaxImpact, inPlace))
	if consent.Protected && p.Impact() == replaceCluster {
		wrong.Addf(fault.DeletionProtected, "deletionProtection", "this request would delete the cluster, which is protected: set it to false in an earlier request")
	}
	if freeze := p.FrozenBy(); freeze != nil && !consent.IgnoreFreeze {
		wrong.Addf(fault.Frozen, freeze.By, "%s, and this request has the impact %s: wait, or set ignoreFreeze", freeze.Description, p.Impact())
	}
	return wrong.Err()
}

// FrozenBy returns the freeze that forbids the plan, or nil.
func (p Plan) FrozenBy() *Freeze {
	if p.Impact() == inPlace {
		return nil
	}
	return p.freeze
}

func (p Plan) exceeds(allowed slipwayv1.Plan_Impact) fault.List {
	if len(p.immutable) > 0 && allowed < p.Impact() {
		return slices.Clone(p.immutable)
	}
	var wrong fault.List
	refused := map[field.Path]bool{}
	for _, step := range p.Steps {
		if step.Impact <= allowed {
			continue
		}
		changes := step.Changes
		if len(changes) == 0 {
			changes = []*slipwayv1.FieldChange{nil}
		}
		for _, c := range changes {
			if at := field.Path(c.GetField()); !refused[at] {
				refused[at] = true
				wrong.Addf(fault.ImpactExceeded, at, "the step %q has the impact %s, and the request allows %s: send it with maxImpact=%s, or leave the field as it is",
					step.Description, step.Impact, allowed, p.Impact())
			}
		}
	}
	return wrong
}
