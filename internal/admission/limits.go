package admission

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// The limits on changes. docs/operations.md lists them.
const (
	maxSpecBytes      = 1 << 20 // of an effective spec, encoded
	maxMaskPaths      = 30_000  // about as many fields as that can hold
	maxPathBytes      = 4096
	maxOpenOperations = 25      // for one cluster
	maxQueueBytes     = 3 << 19 // of their specs together, all of which each request has to read
	minQueueRoom      = 3       // operations, whatever their size, so that one can pass another that waits
	maxIDBytes        = 128     // a request id, a plan's digest

	maxWordBytes       = 253 // a team, a class, an annotation's key
	maxAnnotations     = 64
	maxAnnotationBytes = 4096
	minTTL             = time.Second
	maxTTL             = 365 * 24 * time.Hour

	// A pause always ends by itself, so that a forgotten one does no lasting harm.
	defaultPause   = time.Hour
	maxPause       = 30 * 24 * time.Hour
	maxReasonBytes = 1024
)

// checkLimits refuses what is too large, before any work is spent on it.
func checkLimits(c *changev1.Change) fault.List {
	problems := spec.CheckSize(c.GetPatch().GetSpec())
	if n := len(c.GetMask()); n > maxMaskPaths {
		problems.Addf(fault.InvalidRequest, "updateMask", "it has %d paths; keep to %d, or name the fields that hold them", n, maxMaskPaths)
	}
	if i := slices.IndexFunc(c.GetMask(), func(path string) bool { return len(path) > maxPathBytes }); i >= 0 {
		problems.Addf(fault.InvalidRequest, "updateMask", "%.80q is too long to be a path; name a field of the cluster", c.GetMask()[i])
	}
	if all := c.GetPatch().GetAnnotations(); len(all) > maxAnnotations {
		problems = append(problems, checkAnnotations(all)...)
	}
	if digest := c.GetConsent().GetPlanDigest(); !isID(digest) {
		problems.Addf(fault.InvalidRequest, "planDigest", "%.80q is no digest; send a plan's digest as it was returned, or leave it out", digest)
	}
	if duration := c.GetDuration().AsDuration(); duration < 0 || duration > maxPause {
		problems.Addf(fault.InvalidRequest, "duration", "%v is out of range; use at most %v, and pause again if need be", duration, maxPause)
	}
	if len(c.GetReason()) > maxReasonBytes || strings.ContainsRune(c.GetReason(), 0) {
		problems.Addf(fault.InvalidRequest, "reason", "use at most %d bytes, without NUL", maxReasonBytes)
	}
	return problems
}

// CheckRequestID refuses an id that cannot be kept.
func CheckRequestID(id string) error {
	if !isID(id) {
		return fault.New(fault.InvalidRequest, "requestId", "use at most %d bytes of printable text, such as a UUID", maxIDBytes)
	}
	return nil
}

func isID(s string) bool { return len(s) <= maxIDBytes && !strings.ContainsFunc(s, unicode.IsControl) }

// checkRecordSize bounds what patches can add up to. A record that is past the limit already may still shrink.
func checkRecordSize(old, next *slipwayv1.Cluster) error {
	if size := proto.Size(next.GetEffectiveSpec()); size > maxSpecBytes && size > proto.Size(old.GetEffectiveSpec()) {
		return fault.New(fault.InvalidSpec, field.Spec, "the cluster's spec would be %d bytes, and the limit is %d; remove pools, labels or metadata", size, maxSpecBytes)
	}
	return nil
}

// checkQueue refuses an operation that a cluster's queue has no room for.
func checkQueue(queue []*cluster.Operation, next *cluster.Operation) error {
	const advice = "wait for them, or cancel some"
	if len(queue) >= maxOpenOperations {
		return fault.New(fault.QuotaExceeded, "", "the cluster has %d operations open, which is the limit; %s", len(queue), advice)
	}
	size := proto.Size(next.Want)
	for _, op := range queue {
		size += proto.Size(op.Want)
	}
	if len(queue) >= minQueueRoom && size > maxQueueBytes {
		return fault.New(fault.QuotaExceeded, "", "with this one, the specs of the cluster's open operations would be %d bytes, and the limit is %d; %s", size, maxQueueBytes, advice)
	}
	return nil
}

func checkBesideSpec(c *slipwayv1.Cluster) (problems fault.List) {
	checkLine := func(at field.Path, text string) {
		if len(text) > maxWordBytes || strings.ContainsFunc(text, unicode.IsControl) {
			problems.Addf(fault.InvalidSpec, at, "use one line of at most %d bytes", maxWordBytes)
		}
	}
	checkLine("team", c.GetTeam())
	checkLine("class", c.GetClass())

	problems = append(problems, checkAnnotations(c.GetAnnotations())...)
	if ttl := c.GetTtl(); ttl != nil {
		if d := ttl.AsDuration(); d < minTTL || d > maxTTL {
			problems.Addf(fault.InvalidSpec, "ttl", "%v is out of range; use %v to %v, or leave it out", d, minTTL, maxTTL)
		}
		if c.GetDeletionProtection() {
			problems.Addf(fault.InvalidSpec, "ttl", "a protected cluster cannot expire; set deletionProtection to false, or remove the ttl")
		}
	}
	return problems
}

func checkAnnotations(all map[string]string) (problems fault.List) {
	const annotations field.Path = "annotations"
	if n := len(all); n > maxAnnotations {
		problems.Addf(fault.InvalidSpec, annotations, "there are %d; keep to %d", n, maxAnnotations)
		return problems
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if key == "" || len(key) > maxWordBytes || strings.ContainsFunc(key, unicode.IsControl) || strings.ContainsAny(key, "[]") {
			problems.Addf(fault.InvalidSpec, annotations, "%.80q is no key; use 1 to %d bytes, without brackets or control characters", key, maxWordBytes)
		} else if value := all[key]; len(value) > maxAnnotationBytes || strings.ContainsRune(value, 0) {
			problems.Addf(fault.InvalidSpec, annotations.Key(key), "use at most %d bytes, without NUL", maxAnnotationBytes)
		}
	}
	return problems
}
