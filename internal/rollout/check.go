package rollout

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
)

// The limits on rollouts. docs/rollouts.md lists them.
const (
	MaxTargets = 10_000
	// MaxPlanBytes is how large the plans of all its targets may be together.
	MaxPlanBytes    = 64 << 20
	maxChangeBytes  = 64 << 10
	maxWaves        = 50
	defaultParallel = 10
	maxParallel     = 1000
	maxSoak         = 30 * 24 * time.Hour
)

const namePrefix = "rollouts/"

var validID = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

const idAdvice = "use up to 63 lower-case letters, digits and hyphens, with no hyphen at either end"

// NameOf returns the name of the rollout with an id, which came in the given field.
func NameOf(id string, at field.Path) (string, error) {
	if !validID.MatchString(id) {
		return "", fault.New(fault.InvalidRequest, at, "%.80q is no id of a rollout; %s", id, idAdvice)
	}
	return namePrefix + id, nil
}

// IDOf returns the id in a rollout's name, or the text itself if that has no prefix.
func IDOf(name string) string { return strings.TrimPrefix(name, namePrefix) }

// ErrNotFound refuses a request about a rollout that is not known, or that the caller may not see.
func ErrNotFound(name string) error {
	return fault.New(fault.NotFound, "name", "there is no rollout %.100q among those that you may see; list the rollouts to find it", name)
}

// WavePath returns the path of a wave in a rollout.
func WavePath(wave *slipwayv1.Wave) field.Path { return field.Path("waves").Key(wave.GetName()) }

// Check returns the writable fields of a rollout with their defaults, or all that is wrong with them.
func Check(sent *slipwayv1.Rollout) (*slipwayv1.Rollout, error) {
	asked := &slipwayv1.Rollout{
		Filter: sent.GetFilter(), Change: sent.GetChange(), MaxImpact: sent.GetMaxImpact(), MaxFailures: sent.GetMaxFailures(),
		AllowPreview: sent.GetAllowPreview(), AllowPolicyGap: sent.GetAllowPolicyGap(), IgnoreFreeze: sent.GetIgnoreFreeze(),
		AcceptFindings: sent.GetAcceptFindings(),
	}
	waves := sent.GetWaves()
	if len(waves) == 0 {
		waves = []*slipwayv1.Wave{{Name: "canary", Count: new(int32(1))}, {Name: "tenth", Percent: new(int32(10))}, {Name: "rest"}}
	} else if len(waves) > maxWaves {
		return nil, fault.New(fault.InvalidSpec, "waves", "there are %d; keep to %d", len(waves), maxWaves)
	}
	problems, named := append(checkChange(asked.GetChange()), checkMaxFailures(asked.GetMaxFailures())...), map[string]bool{}
	for i, wave := range waves {
		wave = field.ShallowCopy(wave)
		wave.Name, wave.MaxParallel = cmp.Or(wave.GetName(), fmt.Sprint("wave-", i+1)), cmp.Or(wave.GetMaxParallel(), defaultParallel)
		wave.Counts, wave.GateState = nil, slipwayv1.Wave_GATE_STATE_UNSPECIFIED
		switch name := wave.GetName(); {
		case !validID.MatchString(name):
			problems.Addf(fault.InvalidSpec, "waves", "%.80q is no name for a wave; %s", name, idAdvice)
		case named[name]:
			problems.Addf(fault.InvalidSpec, WavePath(wave), "this name is used twice; give each wave a name of its own")
		default:
			problems = append(problems, checkWave(wave)...)
		}
		asked.Waves, named[wave.GetName()] = append(asked.Waves, wave), true
	}
	return asked, problems.Err()
}

func checkMaxFailures(n int32) (problems fault.List) {
	if n < 0 {
		problems.Addf(fault.InvalidSpec, "maxFailures", "%d is negative; use 0 to halt at the first failure", n)
	}
	return problems
}

func checkChange(change *slipwayv1.RolloutChange) (problems fault.List) {
	mask := change.GetUpdateMask().GetPaths()
	if size := proto.Size(change); size > maxChangeBytes {
		problems.Addf(fault.InvalidSpec, "change", "it is %d bytes, and the limit is %d; split it, or put it in a class", size, maxChangeBytes)
		return problems
	}
	switch setsSpec := len(mask) > 0 || len(field.Leaves(settings.All.Normalize(change.GetSpec()))) > 0; {
	case setsSpec && change.GetTakeClass():
		problems.Addf(fault.InvalidSpec, "change", "it has both takeClass and a spec or a mask; make two rollouts of them")
	case !setsSpec && !change.GetTakeClass():
		problems.Addf(fault.InvalidSpec, "change", "it is empty; set a field in change.spec, name one to unset in change.updateMask, or set change.takeClass")
	}
	for _, raw := range mask {
		if path, err := field.Parse(raw); err != nil {
			problems.Addf(fault.InvalidRequest, "change.updateMask", "%.200q: %v", raw, err)
		} else if !field.Spec.Covers(path) {
			problems.Addf(fault.InvalidRequest, "change.updateMask", "%.200q is not in the spec, and a rollout changes nothing else; name a field such as spec.labels.env", raw)
		}
	}
	return problems
}

func checkWave(wave *slipwayv1.Wave) (problems fault.List) {
	at := WavePath(wave)
	if wave.Count != nil && wave.GetCount() < 1 {
		problems.Addf(fault.InvalidSpec, at.Child("count"), "%d would take no cluster; use 1 or more, or leave it out to take every cluster that matches", wave.GetCount())
	}
	if percent := wave.GetPercent(); wave.Percent != nil && (percent < 1 || percent > 100) {
		problems.Addf(fault.InvalidSpec, at.Child("percent"), "%d is out of range; use 1 to 100, or leave it out", percent)
	}
	if wave.GetCount() != 0 && wave.GetPercent() != 0 {
		problems.Addf(fault.InvalidSpec, at, "it has both a count and a percent; keep one")
	}
	if n := wave.GetMaxParallel(); n < 0 || n > maxParallel {
		problems.Addf(fault.InvalidSpec, at.Child("maxParallel"), "%d is out of range; use 1 to %d, or leave it out for %d", n, maxParallel, defaultParallel)
	}
	if soak := wave.GetSoak().AsDuration(); soak < 0 || soak > maxSoak {
		problems.Addf(fault.InvalidSpec, at.Child("soak"), "%v is out of range; use up to 30d, or leave it out", soak)
	}
	return problems
}

// CheckSelection refuses a filter that selects no cluster, or too many.
func CheckSelection(n int) error {
	switch {
	case n == 0:
		return fault.New(fault.InvalidSpec, "filter", "it matches no cluster that you may edit; list the clusters with it to see what it selects")
	case n > MaxTargets:
		return fault.New(fault.QuotaExceeded, "filter", "it matches more than %d clusters, which is the limit for one rollout; narrow it, as by team or project", MaxTargets)
	default:
		return nil
	}
}

// ErrPlansTooLarge refuses a rollout that is past MaxPlanBytes.
var ErrPlansTooLarge = fault.New(fault.QuotaExceeded, "filter", "the plans of its clusters are more than %d MiB together; narrow it, or split the change", MaxPlanBytes>>20)
