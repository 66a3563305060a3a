package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gke"
)

// google is the checks of one project, as the identity that the server has there.
type google struct {
	Target
	client *gke.Client
	// member is that identity as gcloud spells it, or a placeholder.
	member string
	report func(Finding)
}

func checkGoogle(ctx context.Context, o gke.Options, target Target, inspects bool, report func(Finding)) {
	g := &google{Target: target, member: "MEMBER", report: report}
	if !g.checkCredentials(ctx, o) {
		return
	}
	var err error
	if g.client, err = gke.Connect(ctx, o); err != nil {
		report(Finding{Verdict: Unknown, Subject: "Google Cloud", Details: []string{oneLine(err)}})
		return
	}
	defer g.client.Close()
	if account := o.Impersonate(g.Project); account != "" && !g.checkImpersonation(ctx, account) {
		return
	}
	probes := g.client.Probe(ctx, g.Project, g.Zone)
	g.checkAPIs(probes)
	lacking := g.askIAM(ctx)
	for _, role := range gke.Roles {
		if role.ID == gke.InspectionRole && inspects {
			role.OnlyFor = ""
		}
		g.checkRole(role, lacking, probes)
	}
	g.checkNodeAccounts(ctx, lacking)
}

func (g *google) checkCredentials(ctx context.Context, o gke.Options) bool {
	const subject = "Application Default Credentials"
	if o.Simulator != "" {
		g.report(Finding{Verdict: OK, Subject: "no credentials, for the simulator at " + o.Simulator})
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, o.ReadTimeout)
	defer cancel()
	switch account, err := gke.CheckCredentials(ctx); {
	case err != nil:
		advice := "in a pod, set up Workload Identity; elsewhere name a file in GOOGLE_APPLICATION_CREDENTIALS, or sign in"
		g.report(Finding{Missing, subject, []string{oneLine(err), advice}, []string{"gcloud auth application-default login"}})
		return false
	case account != "":
		g.member = "serviceAccount:" + account
		g.report(Finding{Verdict: OK, Subject: subject + ", of " + account})
	default:
		g.report(Finding{Verdict: OK, Subject: subject, Details: []string{"for MEMBER below, put serviceAccount:EMAIL or user:EMAIL"}})
	}
	return true
}

func (g *google) checkImpersonation(ctx context.Context, account string) bool {
	subject := gke.TokenPermission + " on " + account
	switch err := g.client.CheckImpersonation(ctx, g.Project); {
	case err == nil:
		g.member = "serviceAccount:" + account
		g.report(Finding{Verdict: OK, Subject: subject + ", as which the rest is checked"})
		return true
	case gke.DisabledIn(err) != "":
		g.report(disabledAPI("iamcredentials.googleapis.com", err))
	case err.Lasting():
		g.report(Finding{Missing, subject, []string{err.Message}, []string{g.grantOnAccount(account, gke.TokenCreatorRole)}})
	default:
		g.report(Finding{Verdict: Unknown, Subject: subject, Details: []string{err.Message}})
	}
	return false
}

// checkAPIs goes by Google's refusals. They name whichever project lacks the API,
// and unlike Service Usage they take no permission that the server has no use for.
func (g *google) checkAPIs(probes []gke.Probe) {
	for _, api := range []struct{ name, onlyFor string }{
		{"container.googleapis.com", ""}, {"compute.googleapis.com", ""}, {"pubsub.googleapis.com", "notifications"},
	} {
		var off []string // projects
		answers := false
		for _, probe := range probes {
			switch {
			case probe.API() != api.name:
			case probe.Err == nil:
				answers = true
			case gke.DisabledIn(probe.Err) != "" && !slices.Contains(off, gke.DisabledIn(probe.Err)):
				off = append(off, gke.DisabledIn(probe.Err))
				g.report(disabledAPI(api.name, probe.Err).onlyFor(api.onlyFor))
			}
		}
		if answers && off == nil { // any other failure is reported with its permission
			g.report(Finding{Verdict: OK, Subject: "the API " + api.name})
		}
	}
}

func disabledAPI(api string, refusal *cluster.CallError) Finding {
	project := gke.DisabledIn(refusal)
	return Finding{
		Verdict: Missing, Subject: fmt.Sprintf("the API %s, in project %s", api, project), Details: []string{refusal.Message},
		Commands: []string{fmt.Sprintf("gcloud services enable %s --project %s", api, project)},
	}
}

// onlyFor keeps a finding from failing if only a feature needs its subject.
func (f Finding) onlyFor(feature string) Finding {
	if feature != "" && f.Fails() {
		f.Verdict, f.Subject = Warning, f.Subject+", needed only for "+feature
	}
	return f
}

func (g *google) grantOnAccount(account, role string) string {
	return fmt.Sprintf("gcloud iam service-accounts add-iam-policy-binding %s --member %s --role %s", account, g.member, role)
}
