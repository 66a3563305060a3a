package settings

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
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
		{
			Field: exclusions, Check: checkExclusions, Conflicts: checkScopes, Resolve: resolveExclusions,
			Exception: "`endTime` has no effect beside `endTimeBehavior`. If someone else set the behavior, it stays, and is no drift, until you change `endTime`",
		},
	},
	Enums: func(c *containerpb.Cluster) (enums []protoreflect.Enum) {
		for _, w := range c.GetMaintenancePolicy().GetWindow().GetMaintenanceExclusions() {
			options := w.GetMaintenanceExclusionOptions()
			enums = append(enums, options.GetScope(), options.GetEndTimeBehavior())
		}
		return enums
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
	Carry: func(s *clusterInheritance) {
		ensure(&s.Carried.Maintenance).Exclusions = mapped(where(exclusionsOf(s.Observed), func(e *exclusion) bool {
			return endOf(e).After(s.Now)
		}), withoutGKEsEnd)
	},
	AdjustWant: func(s *clusterSubject) {
		adjustWindow(s)
		adjustEnds(s)
	},
	Change: changeMaintenance,
	Review: noteFreeze,
}

// MaintenanceOf returns the window and the exclusions of a live cluster, at a fraction of the cost of observing it all.
func MaintenanceOf(live plan.Live) *slipwayv1.Maintenance {
	s := &slipwayv1.ClusterSpec{}
	readMaintenance(live, live.Cluster, s)
	return s.GetMaintenance()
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
		m.Exclusions = append(m.Exclusions, readExclusion(name, w.GetMaintenanceExclusions()[name]))
	}
}

func adjustWindow(s *clusterSubject) {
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
	d := e.Add(&containerpb.SetMaintenancePolicyRequest{
		MaintenancePolicy: maintenancePolicy(e.Target.GetMaintenance(), e.GKE.GetMaintenancePolicy(), e.Changed().Index().Overlaps),
	})
	if e.Target.GetReleaseChannel() == noChannel {
		d.Follows = nil // Leaving a channel waits for this step instead.
	}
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
			window = writeExclusion(x, window)
		}
		byName[x.GetName()] = window
	}
	w.MaintenanceExclusions = byName
	return policy
}

// noteFreeze holds disruptions back during an exclusion. GKE itself lets calls to its API through.
func noteFreeze(p *plan.Planner) {
	freeze, frozen := freezeInForce(p)
	if !frozen {
		return
	}
	p.Freeze(freeze)
	for _, d := range p.Drafts() {
		if d.Impact > inPlace {
			p.Warnf(exclusions.Path(), "%s, so this plan needs ignoreFreeze, unless it is held until then", freeze.Description)
		} else if d.WorksOn.Covers(MinVersion.Path()) {
			p.Warnf(MinVersion.Path(), "%s, but it does not hold back an upgrade of the control plane that you ask for", freeze.Description)
		}
	}
}

// heldBack reports whether the maintenance policy keeps GKE from recreating nodes now.
func heldBack(s *slipwayv1.ClusterSpec, now time.Time) bool {
	return anytime.Off(s) || NextMaintenance(s.GetMaintenance(), now).After(now)
}
