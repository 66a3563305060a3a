package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

func (a *app) getCommand() *cobra.Command {
	var refresh bool
	cmd := a.onCluster(&cobra.Command{
		Use:   "get CLUSTER",
		Short: "Show a cluster: its state, pools, conditions, drift and held changes",
	}, func(ctx context.Context, name string) (err error) {
		var cluster *slipwayv1.Cluster
		if refresh {
			cluster, err = a.api.Clusters.RefreshCluster(ctx, &slipwayv1.RefreshClusterRequest{Name: name})
		} else {
			cluster, err = a.api.Clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name})
		}
		if err != nil {
			return err
		}
		return a.print(cluster, func() {
			a.showCluster(cluster)
			a.showHeld(a.heldFor(ctx, name))
		})
	})
	cmd.Flags().BoolVar(&refresh, "refresh", false, "read GKE now")
	return cmd
}

func (a *app) kubeconfigCommand() *cobra.Command {
	return a.onCluster(&cobra.Command{
		Use:     "kubeconfig CLUSTER",
		Short:   "Print a kubeconfig, which signs in with your own Google account",
		Example: "  slipway kubeconfig payments > payments.kubeconfig",
	}, func(ctx context.Context, name string) error {
		config, err := a.api.Clusters.GetKubeconfig(ctx, &slipwayv1.GetKubeconfigRequest{Name: name})
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(config.GetData())) {
			a.data.Line("%s", strings.TrimSuffix(line, "\n"))
		}
		return nil
	})
}

func (a *app) showCluster(c *slipwayv1.Cluster) {
	status, observed := c.GetStatus(), c.GetStatus().GetObserved()
	a.talk.Line("%s", screen.Bold(c.GetName()))
	a.showFact("State", stateText(c))
	a.showFact("Operation", screen.Plain(status.GetOperation()))
	if pause := c.GetPause(); pause != nil {
		text := fmt.Sprintf("until %s by %s: %s", timeText(pause.GetEndTime()), pause.GetActor(), pause.GetReason())
		a.showFact("Paused", screen.Yellow(strings.TrimSuffix(text, ": ")))
	}
	for _, fact := range [][2]string{
		{"Description", c.GetEffectiveSpec().GetDescription()},
		{"Team", c.GetTeam()},
		{"Class", c.GetClass()},
		{"Revision", strconv.Itoa(int(c.GetRevision()))},
		{"Mode", enumText(observed.GetMode())},
		{"Version", status.GetControlPlaneVersion()},
		{"Oldest nodes", status.GetNodeVersion()},
		{"Channel", enumText(observed.GetReleaseChannel())},
		{"Dataplane", dataplaneText(c).String()},
		{"Network policy", policyText(c).String()},
		{"Endpoint", status.GetEndpoint()},
		{"DNS name", status.GetDnsName()},
		{"Protected", strconv.FormatBool(c.GetDeletionProtection())},
		{"Drift policy", enumText(c.GetDriftPolicy())},
		{"Created", timeText(c.GetCreateTime())},
		{"Expires", timeText(c.GetExpireTime())},
		{"Last read", timeText(status.GetObserveTime())},
	} {
		a.showFact(fact[0], screen.Plain(fact[1]))
	}

	var pools, conditions [][]screen.Text
	for _, p := range status.GetNodePools() {
		pools = append(pools, plain(p.GetName(), p.GetState(), p.GetMachineType(), strconv.Itoa(int(p.GetTotalNodes())),
			p.GetVersion(), strconv.FormatBool(p.GetManaged()), p.GetMessage()))
	}
	for _, condition := range status.GetConditions() {
		conditions = append(conditions, plain(condition.GetType(), condition.GetStatus().String(), condition.GetMessage()))
	}
	a.showSection([]string{"POOL", "STATE", "MACHINE", "NODES", "VERSION", "MANAGED", "MESSAGE"}, pools)
	a.showSection([]string{"CONDITION", "STATUS", "MESSAGE"}, conditions)
	if len(status.GetDrift()) > 0 {
		a.talk.Line("")
		a.showDrift([]*slipwayv1.Cluster{c})
	}
}

func (a *app) showFact(label string, value screen.Text) {
	if value.String() != "" {
		a.talk.Line("  %-16s%s", label+":", value)
	}
}

func (a *app) showSection(header []string, rows [][]screen.Text) {
	if len(rows) > 0 {
		a.talk.Line("")
		a.talk.Table(header, rows)
	}
}

// withoutEmptyColumn leaves the column with a title out of a table, if no row has anything in it.
func withoutEmptyColumn(title string, header []string, rows [][]screen.Text) ([]string, [][]screen.Text) {
	column := slices.Index(header, title)
	if slices.ContainsFunc(rows, func(row []screen.Text) bool { return row[column].String() != "" }) {
		return header, rows
	}
	for i, row := range rows {
		rows[i] = slices.Delete(row, column, column+1)
	}
	return slices.Delete(header, column, column+1), rows
}

func plain(cells ...string) []screen.Text {
	row := make([]screen.Text, len(cells))
	for i, cell := range cells {
		row[i] = screen.Plain(cell)
	}
	return row
}

func stateText(c *slipwayv1.Cluster) screen.Text {
	text := c.GetState().String()
	if c.GetPause() != nil {
		text += ",PAUSED"
	}
	switch {
	case text == "ACTIVE" && troubleOf(c) == "":
		return screen.Green(text)
	case text == "FAILED", text == "MISSING":
		return screen.Red(text)
	default:
		return screen.Yellow(text)
	}
}

// troubleOf says what is wrong with a cluster that its state does not.
func troubleOf(c *slipwayv1.Cluster) string {
	var troubles []string
	ready, runs := conditionOf(c, "Ready").GetStatus(), c.GetState() == slipwayv1.Cluster_ACTIVE || c.GetState() == slipwayv1.Cluster_UPDATING
	if runs && ready == slipwayv1.Condition_FALSE {
		troubles = append(troubles, "not ready")
	}
	if runs && ready == slipwayv1.Condition_UNKNOWN || conditionOf(c, "Swept").GetStatus() == slipwayv1.Condition_FALSE {
		troubles = append(troubles, "unreadable")
	}
	if runs && conditionOf(c, "Applied").GetReason() == "Unapplied" {
		troubles = append(troubles, "change not applied")
	}
	return strings.Join(troubles, ", ")
}

// dataplaneText says if a migration is under way, during which the dataplane reads as it was.
func dataplaneText(c *slipwayv1.Cluster) screen.Text {
	text := enumText(c.GetStatus().GetObserved().GetNetworking().GetDataplane())
	if conditionOf(c, "DataplaneSettled").GetReason() == "Migrating" {
		return screen.Yellow(strings.TrimSpace(text + " (migrating)"))
	}
	return screen.Plain(text)
}

// policyText says whether network policies are enforced now, which can lag the setting.
func policyText(c *slipwayv1.Cluster) screen.Text {
	switch conditionOf(c, "NetworkPolicyEnforced").GetStatus() {
	case slipwayv1.Condition_TRUE:
		return screen.Plain("enforced")
	case slipwayv1.Condition_FALSE:
		return screen.Yellow("not enforced")
	default:
		return screen.Plain("")
	}
}

func conditionOf(c *slipwayv1.Cluster, kind string) *slipwayv1.Condition {
	for _, condition := range c.GetStatus().GetConditions() {
		if condition.GetType() == kind {
			return condition
		}
	}
	return nil
}

func enumText(value protoreflect.Enum) string {
	if value.Number() == 0 {
		return ""
	}
	return fmt.Sprint(value)
}

func timeText(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Local().Format(time.DateTime + " MST")
}
