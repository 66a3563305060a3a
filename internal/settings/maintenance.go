package settings

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	maintenance = spec.ClusterField("maintenance")
	dailyStart  = maintenance.Child("dailyStartTime")
	recurring   = maintenance.Child("recurring")
	recurrence  = recurring.Child("recurrence")
	anytime     = maintenance.Child("anytime")
	exclusions  = maintenance.Child("exclusions")

	windowKinds = fields{dailyStart, recurring, anytime}

	shortTime      = regexp.MustCompile(`^\d:\d\d$`)
	windowThatEnds = regexp.MustCompile(`UNTIL=|COUNT=`)
	exclusionName  = spec.NewFormat(`[^\[\]\p{Cc}]{1,128}`, "use up to 128 characters, without square brackets")
)

var maintenanceSetting = &clusterSetting{
	Title: "the maintenance policy", Fields: fields{dailyStart, recurring, anytime, exclusions}, Owns: fields{exclusions},
	After: fields{releaseChannel, MinVersion},
	Rules: rules{
		{Field: maintenance, OneOf: []fields{{dailyStart}, {recurring}, {anytime}}, Conflicts: checkAvailability},
		{
			Field: dailyStart, Format: spec.NewFormat(`([01]\d|2[0-3]):[0-5]\d`, `write HH:MM in UTC, such as "03:00"`),
			Spelling: func(t string) string { return choose(shortTime.MatchString(t), "0"+t, t) },
		},
		{Field: recurring, Check: checkRecurring},
		{Field: recurrence, Spelling: func(rule string) string { return strings.ReplaceAll(strings.ToUpper(rule), "RRULE:", "") }},
		{Field: anytime, Exception: "`false` is the same as unset, since it names no window", Resolve: func(p spec.Part) {
			if anytime.Off(p.Cluster) {
				spec.Clear(p.Cluster, anytime)
			}
		}},
		{Field: exclusions, Check: checkExclusions, Resolve: func(p spec.Part) {
			for _, e := range exclusionsOf(p.Cluster) {
				e.Scope = cmp.Or(e.GetScope(), slipwayv1.Maintenance_Exclusion_NO_UPGRADES)
			}
		}},
	},
	Enums: func(c *containerpb.Cluster) (scopes []protoreflect.Enum) {
		for _, w := range c.GetMaintenancePolicy().GetWindow().GetMaintenanceExclusions() {
			scopes = append(scopes, w.GetMaintenanceExclusionOptions().GetScope())
		}
		return scopes
	},
	Read: readMaintenance,
	Derive: func(d *clusterDerivation) {
		d.Drop(exclusions)
		if windowThatEnds.MatchString(recurrence.Text(d.Spec)) {
			d.Drop(recurring)
		}
	},
	Create: func(c *clusterCreation) {
		c.GKE.MaintenancePolicy = maintenancePolicy(c.Spec.GetMaintenance(), nil, func(field.Path) bool { return true })
	},
	Carry: func(s *clusterSuccession) {
		ensure(&s.Carried.Maintenance).Exclusions = where(exclusionsOf(s.Observed), func(e *slipwayv1.Maintenance_Exclusion) bool {
			return e.GetEndTime().AsTime().After(s.Now)
		})
	},
	AdjustWant: adjustMaintenance,
	Change:     changeMaintenance,
	Review:     noteFreeze,
}

func exclusionsOf(s *slipwayv1.ClusterSpec) []*slipwayv1.Maintenance_Exclusion {
	return s.GetMaintenance().GetExclusions()
}

func readMaintenance(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
	w, m := c.GetMaintenancePolicy().GetWindow(), ensure(&s.Maintenance)
	m.DailyStartTime = w.GetDailyMaintenanceWindow().GetStartTime()
	if r := w.GetRecurringWindow(); r != nil {
		m.Recurring = &slipwayv1.Maintenance_Recurring{StartTime: r.GetWindow().GetStartTime(), EndTime: r.GetWindow().GetEndTime(), Recurrence: r.GetRecurrence()}
	}
	// It is false alone for GKE's third kind of window, which a spec cannot describe.
	if m.GetDailyStartTime() == "" && m.GetRecurring() == nil {
		m.Anytime = new(w.GetPolicy() == nil)
	}
	for _, name := range slices.Sorted(maps.Keys(w.GetMaintenanceExclusions())) {
		x := w.GetMaintenanceExclusions()[name]
		m.Exclusions = append(m.Exclusions, &slipwayv1.Maintenance_Exclusion{
			Name: name, StartTime: x.GetStartTime(), EndTime: x.GetEndTime(),
			Scope: namesake[slipwayv1.Maintenance_Exclusion_Scope](x.GetMaintenanceExclusionOptions().GetScope()),
		})
	}
}

func adjustMaintenance(s *clusterSubject) {
	unwanted := where(windowKinds, func(kind *spec.Field) bool { return !kind.IsSet(s.Want) })
	if len(unwanted) == len(windowKinds) || !s.InScope(windowKinds...) {
		return
	}
	// The three fields are one choice.
	s.Widen(windowKinds...)
	s.Remove(unwanted...)
	// The console respells a daily rule when someone adds an exclusion there.
	if recurrence.Text(s.Want) == "FREQ=DAILY" && recurrence.Text(s.Got) == "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR,SA,SU" {
		s.Forget(recurrence)
	}
}

func changeMaintenance(e *clusterEdit) {
	changed := e.Changed().Index()
	for _, x := range exclusionsOf(e.Target) {
		at := field.Exclusions.Key(x.GetName())
		if changed.Overlaps(at) && !stopsEverything(x) && !releaseChannel.IsSet(e.Target) {
			e.Refusef(fault.InvalidSpec, at.Child("scope"), "%s needs a release channel: set releaseChannel, or use NO_UPGRADES", x.GetScope())
		}
	}
	e.Add(&containerpb.SetMaintenancePolicyRequest{
		MaintenancePolicy: maintenancePolicy(e.Target.GetMaintenance(), e.GKE.GetMaintenancePolicy(), changed.Overlaps),
	})
}

// maintenancePolicy returns the current policy, with the parts that have changed
// taken from m. The rest stays as GKE has it, as a spec cannot describe all of it.
func maintenancePolicy(m *slipwayv1.Maintenance, current *containerpb.MaintenancePolicy, changed func(field.Path) bool) *containerpb.MaintenancePolicy {
	policy := copyOf(current)
	w := ensure(&policy.Window)
	switch r := m.GetRecurring(); {
	case !slices.ContainsFunc(spec.Paths("", windowKinds...), changed):
	case r != nil:
		w.Policy = &containerpb.MaintenanceWindow_RecurringWindow{RecurringWindow: &containerpb.RecurringTimeWindow{
			Window: &containerpb.TimeWindow{StartTime: r.GetStartTime(), EndTime: r.GetEndTime()}, Recurrence: r.GetRecurrence(),
		}}
	case m.GetDailyStartTime() != "":
		w.Policy = &containerpb.MaintenanceWindow_DailyMaintenanceWindow{
			DailyMaintenanceWindow: &containerpb.DailyMaintenanceWindow{StartTime: m.GetDailyStartTime()},
		}
	default:
		w.Policy = nil
	}
	byName := map[string]*containerpb.TimeWindow{}
	for _, x := range m.GetExclusions() {
		window := w.GetMaintenanceExclusions()[x.GetName()]
		if changed(field.Exclusions.Key(x.GetName())) {
			window = &containerpb.TimeWindow{StartTime: x.GetStartTime(), EndTime: x.GetEndTime(), Options: &containerpb.TimeWindow_MaintenanceExclusionOptions{
				MaintenanceExclusionOptions: &containerpb.MaintenanceExclusionOptions{Scope: namesake[containerpb.MaintenanceExclusionOptions_Scope](x.GetScope())},
			}}
		}
		byName[x.GetName()] = window
	}
	w.MaintenanceExclusions = byName
	return policy
}

// noteFreeze finds the exclusion in force, whether GKE has it already or this
// plan adds it. GKE itself lets calls to its API through.
func noteFreeze(p *plan.Planner) {
	all := slices.Concat(exclusionsOf(p.Cluster.Got), exclusionsOf(p.Cluster.Target))
	i := slices.IndexFunc(all, func(e *slipwayv1.Maintenance_Exclusion) bool {
		return !p.Now.Before(e.GetStartTime().AsTime()) && p.Now.Before(e.GetEndTime().AsTime())
	})
	if i < 0 {
		return
	}
	freeze := fmt.Sprintf("the maintenance exclusion %q is in force until %s", all[i].GetName(), all[i].GetEndTime().AsTime().Format(time.RFC3339))
	p.Freeze(exclusions.Path(), freeze)
	for _, d := range p.Drafts() {
		if d.Impact > inPlace {
			p.Warnf(exclusions.Path(), "%s, so this plan needs ignoreFreeze", freeze)
		} else if d.WorksOn.Covers(MinVersion.Path()) {
			p.Warnf(MinVersion.Path(), "%s, but it does not hold back an upgrade of the control plane that you ask for", freeze)
		}
	}
}

// heldBack reports whether the maintenance policy keeps GKE from recreating nodes now.
func heldBack(s *slipwayv1.ClusterSpec, now time.Time) bool {
	return anytime.Off(s) || NextMaintenance(s.GetMaintenance(), now).After(now)
}
