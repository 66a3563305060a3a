package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gke"
)

// askIAM returns, for each permission, whether the project's identity lacks it on the project.
// It returns nil if IAM does not say.
func (g *google) askIAM(ctx context.Context) (lacking map[string]bool) {
	all := []string{gke.ActAsPermission}
	for _, role := range gke.Roles {
		all = append(all, role.Permissions...)
	}
	held, err := g.client.HeldOnProject(ctx, g.Project, all)
	if err != nil {
		g.report(notAnswered("what IAM grants on "+g.Project, "cloudresourcemanager.googleapis.com", err))
		return nil
	}
	lacking = map[string]bool{}
	for _, permission := range all {
		lacking[permission] = !slices.Contains(held, permission)
	}
	return lacking
}

// notAnswered is the finding when the API that tests permissions fails.
func notAnswered(subject, api string, err *cluster.CallError) Finding {
	f := Finding{Verdict: Unknown, Subject: subject, Details: []string{err.Message}}
	if gke.DisabledIn(err) != "" {
		f.Details, f.Commands = append(f.Details, "only this check needs "+api), disabledAPI(api, err).Commands
	}
	return f
}

// checkRole reports each of a role's permissions. The commands that grant it follow the last that is missing.
func (g *google) checkRole(role gke.Role, lacking map[string]bool, probes []gke.Probe) {
	var findings []Finding
	lastMissing := -1
	for i, permission := range role.Permissions {
		if findings = append(findings, judgePermission(permission, lacking, probes)); findings[i].Verdict == Missing {
			lastMissing = i
		}
	}
	if lastMissing >= 0 {
		findings[lastMissing].Commands = []string{
			fmt.Sprintf("gcloud iam roles create %s --project %s --file %s  # or update, if it exists", role.ID, g.Project, role.File),
			fmt.Sprintf("gcloud projects add-iam-policy-binding %s --member %s --role projects/%[1]s/roles/%[3]s", g.Project, g.member, role.ID),
		}
	}
	for _, f := range findings {
		g.report(f.onlyFor(role.OnlyFor))
	}
}

// judgePermission believes a call before IAM, which knows nothing of service perimeters or of a token's scopes.
func judgePermission(permission string, lacking map[string]bool, probes []gke.Probe) Finding {
	f := Finding{Verdict: OK, Subject: permission}
	lacks, asked := lacking[permission]
	if lacks {
		f.Verdict = Missing
	} else if !asked {
		f.Verdict = Unknown
	}
	for _, probe := range probes {
		switch err := probe.Err; {
		case probe.Permission != permission:
		case err == nil:
			if !asked && f.Details == nil {
				f.Verdict = OK
			}
		case gke.DisabledIn(err) != "": // reported with the APIs
		case err.Denied:
			f.Verdict, f.Details = Missing, []string{err.Message}
			if asked && !lacks {
				f.Details = append(f.Details, "IAM says that it is granted: look also at billing, the credentials' scopes and service perimeters")
			}
		case f.Verdict != Missing:
			f.Verdict, f.Details = Unknown, []string{err.Message}
		}
	}
	return f
}

// checkNodeAccounts checks the permission that GKE asks for on the nodes' account, at each creation.
func (g *google) checkNodeAccounts(ctx context.Context, lacking map[string]bool) {
	if lacks, asked := lacking[gke.ActAsPermission]; len(g.NodeAccounts) == 0 && asked && !lacks {
		g.report(Finding{Verdict: OK, Subject: gke.ActAsPermission + " on every service account of " + g.Project})
	} else if len(g.NodeAccounts) == 0 {
		g.report(Finding{
			Unknown, gke.ActAsPermission + " on the nodes' service account",
			[]string{"no cluster can be created without it; to check it, name the account with --node-account"},
			[]string{g.grantOnAccount("NODES_ACCOUNT", gke.AccountUserRole)},
		})
	}
	for _, account := range g.NodeAccounts {
		subject := gke.ActAsPermission + " on " + account
		switch held, err := g.client.HeldOnAccount(ctx, g.Project, account, []string{gke.ActAsPermission}); {
		case err != nil:
			g.report(notAnswered(subject, "iam.googleapis.com", err))
		case len(held) == 0:
			g.report(Finding{Verdict: Missing, Subject: subject, Commands: []string{g.grantOnAccount(account, gke.AccountUserRole)}})
		default:
			g.report(Finding{Verdict: OK, Subject: subject})
		}
	}
}
