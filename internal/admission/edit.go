package admission

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// besideSpec is the writable fields of a Cluster other than its spec.
var besideSpec = field.Set{"team", "annotations", "class", "ttl", "deletionProtection", "driftPolicy"}

var writable = besideSpec.Union(field.Set{field.Spec})

// fieldsBesideSpec returns a cluster that shares just those fields with c.
func fieldsBesideSpec(c *slipwayv1.Cluster) *slipwayv1.Cluster {
	out := &slipwayv1.Cluster{}
	for fd, value := range c.ProtoReflect().Range {
		if besideSpec.Covers(field.Path(fd.JSONName())) {
			out.ProtoReflect().Set(fd, value)
		}
	}
	return out
}

// An edit is what a request does to a Cluster's writable fields. It is derived
// here, so that gRPC, REST and plans agree.
type edit struct {
	// patch is normalised, and sent is its spec as it came.
	patch *slipwayv1.Cluster
	sent  *slipwayv1.ClusterSpec
	// paths is the parts that become as they are in patch; masked is those of
	// them that the request's mask named.
	paths, masked field.Set
	hasMask       bool
}

func parseEdit(patch *slipwayv1.Cluster, mask []string) (edit, error) {
	e := edit{patch: field.Replace(&slipwayv1.Cluster{}, cmp.Or(patch, &slipwayv1.Cluster{}), writable), hasMask: len(mask) > 0}
	var problems fault.List
	for _, raw := range mask {
		path, err := field.Parse(raw)
		if err == nil {
			path, err = settings.CheckMask(path)
		}
		if err != nil {
			problems.Addf(fault.InvalidRequest, "updateMask", "%.200q: %v", raw, err)
		} else if writable.Covers(path) { // output-only fields are ignored, so that a GET can be sent back
			e.masked = append(e.masked, path)
		}
	}
	// Merging by name would hide these from the checks that come later.
	for _, path := range field.Duplicates(e.patch.GetSpec()) {
		problems.Addf(fault.InvalidSpec, path, "this name is used twice; give each a name of its own")
	}
	if e.hasMask && !e.masked.Covers(field.Spec) { // or a misspelt name would leave the masked field unset
		problems = append(problems, settings.CheckGKE(e.patch.GetSpec())...)
	}
	// A list whose entries are all blank is unset, and so must not name its field.
	e.sent, e.patch.Spec = e.patch.GetSpec(), settings.All.Normalize(e.patch.GetSpec())
	switch {
	case !e.hasMask:
		e.paths = field.Flatten(e.patch).Paths()
	case e.masked.Covers(field.Spec):
		e.paths = e.masked.Union(field.Flatten(fieldsBesideSpec(e.patch)).Paths())
	default:
		e.paths = e.masked
	}
	return e, problems.Err()
}

// asks returns the part of s, which is the patch's spec in either form, that the request is about.
func (e edit) asks(s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	if !e.hasMask || e.paths.Covers(field.Spec) {
		return s
	}
	return field.Overlay(nil, s, e.paths)
}

// apply returns old, edited. Its effective spec is still the old one.
func (e edit) apply(old *slipwayv1.Cluster, now time.Time) (*slipwayv1.Cluster, fault.List) {
	next := field.Replace(old, e.patch, e.paths)
	next.Spec = cmp.Or(next.GetSpec(), &slipwayv1.ClusterSpec{})
	if len(next.GetSpec().GetNodePools()) == 0 && e.masked.Covers(spec.NodePools.Path()) && next.GetSpec().GetMode() != slipwayv1.ClusterSpec_AUTOPILOT {
		next.Spec.NodePools = old.GetSpec().GetNodePools() // empty means unset, not "delete every node"
	}
	next.Spec = settings.All.Normalize(next.GetSpec())

	next.DriftPolicy = cmp.Or(next.GetDriftPolicy(), slipwayv1.Cluster_CORRECT)
	if next.DeletionProtection == nil {
		next.DeletionProtection = new(next.GetTtl() == nil)
	}
	switch ttl := next.GetTtl(); {
	case ttl == nil:
		next.ExpireTime = nil
	case e.masked.Covers("ttl") || !proto.Equal(ttl, old.GetTtl()):
		next.ExpireTime = timestamppb.New(now.Add(ttl.AsDuration()))
	}
	return next, checkBesideSpec(next)
}
