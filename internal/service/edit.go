package service

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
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

func outputOnly(fd protoreflect.FieldDescriptor) bool {
	behaviours, _ := proto.GetExtension(fd.Options(), annotations.E_FieldBehavior).([]annotations.FieldBehavior)
	return slices.Contains(behaviours, annotations.FieldBehavior_OUTPUT_ONLY)
}

// An edit is what a request does to a Cluster's writable fields. The service
// derives it itself, so that gRPC, REST and plans agree.
type edit struct {
	patch *slipwayv1.Cluster
	// paths is the parts that become as they are in patch; masked is those of
	// them that the request's mask named.
	paths, masked field.Set
}

func parseEdit(patch *slipwayv1.Cluster, mask *fieldmaskpb.FieldMask) (edit, error) {
	e := edit{patch: field.Replace(&slipwayv1.Cluster{}, cmp.Or(patch, &slipwayv1.Cluster{}), writable)}
	var problems fault.List
	for _, raw := range mask.GetPaths() {
		path, err := field.Parse(raw)
		if err != nil {
			problems.Addf(fault.InvalidRequest, "updateMask", "%q: %v", raw, err)
		} else if writable.Covers(path) { // output-only fields are ignored, so that a GET can be sent back
			e.masked = append(e.masked, path)
		}
	}
	// Merging by name would hide these from the checks that come later.
	for _, path := range field.Duplicates(e.patch.GetSpec()) {
		problems.Addf(fault.InvalidSpec, path, "this name is used twice; give each a name of its own")
	}
	switch sent := field.Flatten(e.patch).Paths(); {
	case len(mask.GetPaths()) == 0:
		e.paths = sent
	case e.masked.Covers(field.Spec):
		e.paths = e.masked.Union(sent.Within(besideSpec))
	default:
		e.paths = e.masked
	}
	return e, problems.Err()
}

// apply returns old, edited. Its effective spec is still the old one.
func (e edit) apply(name spec.Name, old *slipwayv1.Cluster, now time.Time) (*slipwayv1.Cluster, fault.List) {
	next := field.Replace(old, e.patch, e.paths)
	next.Spec = cmp.Or(next.GetSpec(), &slipwayv1.ClusterSpec{})
	if len(next.GetSpec().GetNodePools()) == 0 && e.masked.Covers("spec.nodePools") && next.GetSpec().GetMode() != slipwayv1.ClusterSpec_AUTOPILOT {
		next.Spec.NodePools = old.GetSpec().GetNodePools() // empty means unset, not "delete every node"
	}
	next.Spec = spec.Normalize(name, next.GetSpec())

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

// revise numbers next as the revision after old, and reports whether it differs.
func revise(old, next *slipwayv1.Cluster, now time.Time) bool {
	if proto.Equal(old, next) {
		return false
	}
	next.Revision, next.UpdateTime, next.Etag = old.GetRevision()+1, timestamppb.New(now), ""
	covered := proto.CloneOf(next)
	covered.Pause = nil
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(covered) // if this fails, so does storing it
	sum := sha256.Sum256(encoded)
	next.Etag = base64.RawURLEncoding.EncodeToString(sum[:12])
	return true
}

// recordChanges lists how two revisions differ, but for the fields that steps show.
func recordChanges(old, next *slipwayv1.Cluster, steps []*slipwayv1.Step) (changes []*slipwayv1.FieldChange) {
	flatten := func(c *slipwayv1.Cluster) field.Values {
		shown := fieldsBesideSpec(c)
		shown.ExpireTime = c.GetExpireTime()
		if old.GetRevision() > 0 { // the step that creates a cluster shows all of its spec
			shown.Spec = c.GetEffectiveSpec()
		}
		return field.Flatten(shown)
	}
	var stepped field.Set
	for _, step := range steps {
		for _, change := range step.GetFields() {
			stepped = append(stepped, field.Path(change.GetField()))
		}
	}
	was, is := flatten(old), flatten(next)
	for _, path := range was.Diff(is).Without(stepped) {
		changes = append(changes, &slipwayv1.FieldChange{Field: string(path), OldValue: was.Text(path), NewValue: is.Text(path)})
	}
	return changes
}

// digestBesideSpec identifies how two revisions differ beside their specs; "" if they do not.
func digestBesideSpec(old, next *slipwayv1.Cluster) string {
	was, is := field.Flatten(fieldsBesideSpec(old)), field.Flatten(fieldsBesideSpec(next))
	var changes []byte
	for _, path := range was.Diff(is) {
		changes = fmt.Appendf(changes, "%q %q %q", path, was[path], is[path])
	}
	if changes == nil {
		return ""
	}
	return fmt.Sprintf("%.6x", sha256.Sum256(changes))
}
