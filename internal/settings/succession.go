package settings

import (
	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// replacesSetting has no steps of its own: admission copies the old pool, and the planner hands over to the new one.
var replacesSetting = &poolSetting{
	Fields: fields{spec.Replaces}, RecordOnly: true,
	Rules: rules{{
		Field: spec.Replaces, Format: spec.ShortName, Note: "See [Replacing a pool](#replacing-a-pool).",
		Exception: "GKE has no such field, so a succession is kept in Slipway's record alone; an entry for the replaced pool, sent beside its successor, is left out",
	}},
	Read:       func(plan.Live, *containerpb.NodePool, *slipwayv1.NodePool) {},
	AdjustWant: func(s *poolSubject) { s.Want.Replaces = "" },
}
