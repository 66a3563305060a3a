package admission

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// A revision is a record's resource before and after a change.
type revision struct {
	old, next *slipwayv1.Cluster
	// changed is where their effective specs differ.
	changed  field.Set
	warnings []*slipwayv1.Warning
}

// number makes next the revision after old, if it differs.
func (r revision) number(now time.Time) {
	next := r.next
	if r.old.EqualVT(next) {
		return
	}
	next.Revision, next.UpdateTime = r.old.GetRevision()+1, timestamppb.New(now)
	// The time tells a revision from one of the same number that a restore has lost.
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", next.GetUid(), next.GetRevision(), now.UnixNano()))
	next.Etag = base64.RawURLEncoding.EncodeToString(sum[:12])
}

// changes lists how the two differ. For a new cluster it leaves out the spec,
// all of which the step that creates it shows.
func (r revision) changes() []*slipwayv1.FieldChange {
	flatten := func(c *slipwayv1.Cluster) field.Values {
		shown := fieldsBesideSpec(c)
		shown.ExpireTime = c.GetExpireTime()
		return field.Flatten(shown)
	}
	changes := flatten(r.old).ChangesTo(flatten(r.next))
	if r.old.GetRevision() == 0 {
		return changes
	}
	return append(changes, field.SpecChanges(r.old, r.next)...)
}

func pathsOf(changes []*slipwayv1.FieldChange) field.Set {
	paths := make(field.Set, len(changes))
	for i, change := range changes {
		paths[i] = field.Path(change.GetField())
	}
	return paths
}

// withoutSteps returns the changes that none of the steps shows.
func withoutSteps(changes []*slipwayv1.FieldChange, steps []*slipwayv1.Step) []*slipwayv1.FieldChange {
	var stepped field.Set
	for _, step := range steps {
		stepped = append(stepped, pathsOf(step.GetFields())...)
	}
	shown := stepped.Index()
	return slices.DeleteFunc(slices.Clone(changes), func(c *slipwayv1.FieldChange) bool { return shown.Overlaps(field.Path(c.GetField())) })
}

// summary says in a few words what changed, for the event.
func (r revision) summary(changes []*slipwayv1.FieldChange) string {
	switch {
	case r.old.GetRevision() == 0:
		return "the first revision"
	case len(changes) == 0:
		return "no field changed"
	default:
		return pathsOf(changes).Summary()
	}
}

// digestBesideSpec identifies how the two differ beside their specs; "" if they do not.
func (r revision) digestBesideSpec() string {
	was, is := field.Flatten(fieldsBesideSpec(r.old)), field.Flatten(fieldsBesideSpec(r.next))
	var changes []byte
	for _, path := range was.Diff(is) {
		changes = fmt.Appendf(changes, "%q %q %q", path, was[path], is[path])
	}
	if changes == nil {
		return ""
	}
	return fmt.Sprintf("%.6x", sha256.Sum256(changes))
}
