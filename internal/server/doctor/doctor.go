// Package doctor finds out what a server would lack to manage a project's
// clusters, and how to mend it. It only reads, and every read has a deadline.
package doctor

import (
	"context"
	"strings"

	"github.com/slipway/slipway/internal/server"
)

// A Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	OK Verdict = "ok"
	// Warning: only some clusters need it, or it may be in order after all.
	Warning Verdict = "warning"
	// Missing: it is needed, and is not there.
	Missing Verdict = "missing"
	// Unknown: it is needed, and could not be checked.
	Unknown Verdict = "unknown"
)

// A Finding is the outcome of one check.
type Finding struct {
	Verdict Verdict
	Subject string
	// Details say why, often in Google's or PostgreSQL's words.
	Details []string
	// Commands mend it.
	Commands []string
}

// Fails reports whether the finding keeps the server from being pronounced ready.
func (f Finding) Fails() bool { return f.Verdict == Missing || f.Verdict == Unknown }

// A Target is where the server is to make clusters.
type Target struct {
	Project string
	// Zone is where the reads that need a location are tried.
	Zone string
	// NodeAccounts are service accounts that nodes will run as.
	NodeAccounts []string
}

// Run checks all that it can, and reports each finding as it is made.
func Run(ctx context.Context, c server.Config, target Target, report func(Finding)) {
	file, warnings, err := server.CheckFiles(c)
	switch {
	case err != nil:
		report(Finding{Verdict: Missing, Subject: "a configuration that loads", Details: strings.Split(err.Error(), "\n")})
	case len(warnings) > 0:
		report(Finding{Verdict: Warning, Subject: "the configuration", Details: warnings})
	default:
		report(Finding{Verdict: OK, Subject: "the configuration"})
	}
	checkDatabase(ctx, c, report)
	if file == nil {
		report(Finding{Verdict: Unknown, Subject: "Google Cloud", Details: []string{"the configuration says whom to act as, so mend that first"}})
		return
	}
	c.GKE.Impersonate = file.Impersonate
	checkGoogle(ctx, c.GKE, target, file.Rules.Inspects(target.Project), report)
}

// oneLine is for the errors of libraries, which lay themselves out in lines.
func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
