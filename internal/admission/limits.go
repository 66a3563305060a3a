package admission

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

const day = 24 * time.Hour

// The limits on changes. docs/operations.md lists them.
const (
	maxSpecBytes      = 1 << 20 // of an effective spec, encoded
	maxObservedBytes  = 5 << 18 // of that together with what GKE has beside it
	maxMaskPaths      = 30_000  // about as many fields as that can hold
	maxPathBytes      = 4096
	maxOpenOperations = 25      // for one cluster
	maxQueueBytes     = 3 << 19 // of their specs together, all of which each request has to read
	maxIDBytes        = 128     // a request id, a plan's digest

	maxWordBytes       = 253 // a team, a class, an annotation's key
	maxAnnotations     = 64
	maxAnnotationBytes = 4096
	minTTL             = time.Second
	maxTTL             = 365 * day

	// A pause always ends by itself, so that a forgotten one does no lasting harm.
	defaultPause   = time.Hour
	maxPause       = 30 * day
	maxReasonBytes = 1024 // also of a comment

	maxHeldPerCluster = 100
	maxHeldPerCaller  = 10_000
	maxDelay          = 30 * 24 * time.Hour // to notBefore
	approvalLifetime  = 7 * 24 * time.Hour  // for which an operation waits for approval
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
		problems.Addf(fault.InvalidRequest, "duration", "it is out of range; use at most %dd, and pause again if need be", maxPause/day)
	}
	return slices.Concat(problems, CheckRemark("reason", c.GetReason()), CheckRemark("comment", c.GetComment()))
}

// CheckRemark refuses a reason or a comment that cannot be kept.
func CheckRemark(at field.Path, text string) (problems fault.List) {
	if len(text) > maxReasonBytes || strings.ContainsRune(text, 0) {
		problems.Addf(fault.InvalidRequest, at, "use at most %d bytes, without NUL", maxReasonBytes)
	}
	return problems
}

func checkNotBefore(c *changev1.Change, now time.Time) (problems fault.List) {
	switch at, latest := c.GetNotBefore(), now.Add(maxDelay); {
	case at == nil:
	case !at.IsValid():
		problems.Addf(fault.InvalidRequest, "notBefore", "it is not a valid time; give one such as %s", now.UTC().Format(time.RFC3339))
	case at.AsTime().After(latest):
		problems.Addf(fault.InvalidRequest, "notBefore", "%s is more than 30 days ahead; give a time up to %s", at.AsTime().Format(time.RFC3339), latest.UTC().Format(time.RFC3339))
	}
	return problems
}

// checkHoldLimits refuses one more held operation than there is room for.
func (d *decider) checkHoldLimits() error {
	const advice = "wait for them, or cancel some; the filter `held = true` lists them"
	switch held := d.facts.Held; {
	case held == nil:
		return &Need{Held: true}
	case held.OfCluster >= maxHeldPerCluster:
		return fault.New(fault.QuotaExceeded, "", "the cluster has %d operations held, which is the limit; %s", held.OfCluster, advice)
	case held.OfCaller >= maxHeldPerCaller:
		return fault.New(fault.QuotaExceeded, "", "%s has %d operations held, which is the limit; %s", d.actor.Name, held.OfCaller, advice)
	default:
		return nil
	}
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
func checkRecordSize(old, next *slipwayv1.Cluster, observed *slipwayv1.ClusterSpec) error {
	if size := next.GetEffectiveSpec().SizeVT(); size > maxSpecBytes && size > old.GetEffectiveSpec().SizeVT() {
		return fault.New(fault.InvalidSpec, field.Spec, "the cluster's spec would be %d bytes, and the limit is %d; remove pools, labels or metadata", size, maxSpecBytes)
	}
	// A value that leaves the spec stays in GKE, and so in the record's copy of that.
	if observed.SizeVT()+next.GetEffectiveSpec().SizeVT() <= maxObservedBytes {
		return nil
	}
	withObserved := func(c *slipwayv1.Cluster) int { return field.Merge(observed, c.GetEffectiveSpec()).SizeVT() }
	if size := withObserved(next); size > maxObservedBytes && size > withObserved(old) {
		return fault.New(fault.InvalidSpec, field.Spec,
			"with what GKE has beside the spec, the cluster would be %d bytes, and the limit is %d; first remove pools that have much metadata", size, maxObservedBytes)
	}
	return nil
}

// checkQueue refuses an operation that a cluster's queue has no room for.
func checkQueue(queue []*cluster.Operation, next *cluster.Operation) error {
	const advice = "wait for them, or cancel some"
	if len(queue) >= maxOpenOperations {
		return fault.New(fault.QuotaExceeded, "", "the cluster has %d operations open, which is the limit; %s", len(queue), advice)
	}
	size := next.Want.SizeVT()
	for _, op := range queue {
		size += op.Want.SizeVT()
	}
	if len(queue) >= cluster.MinQueueRoom && size > maxQueueBytes {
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
			problems.Addf(fault.InvalidSpec, "ttl", "it is out of range; use %v to %dd, or leave it out", minTTL, maxTTL/day)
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
