package main

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/settings/gkejson"
)

// gkePage is what gke-fields.md is made from.
type gkePage struct {
	Cluster, Pool   gkeMessage
	Count, Recorded int
}

// A gkeMessage is the fields of GKE's Cluster or NodePool, by what may be done with them.
type gkeMessage struct {
	Usable         []gkeRow
	Named, Refused []refusal
	Deprecated     []string
}

type gkeRow struct{ Field, Value, Change, Guard, Notes string }

// A refusal is the fields that are refused for one reason.
type refusal struct {
	Fields []string
	Reason string
	last   *gkejson.Node
}

func gkeFields() *gkePage {
	page, fields := &gkePage{}, settings.GKEFields()
	slices.SortFunc(fields, func(a, b settings.GKEField) int { return strings.Compare(a.Path, b.Path) })
	for _, f := range fields {
		message := &page.Cluster
		if f.InPool {
			message = &page.Pool
		}
		message.Usable = append(message.Usable, gkeRow{f.Path, valueOf(f.Node), f.Change(), f.Guard.Kind(), notesOn(f)})
		page.Count++
		if f.Recorded {
			page.Recorded++
		}
	}
	cluster, pool := settings.GKETrees()
	page.Cluster.addRefusals(cluster)
	page.Pool.addRefusals(pool)
	return page
}

// addRefusals lists the outermost fields below a node that are refused, less those that only GKE sets.
func (m *gkeMessage) addRefusals(parent *gkejson.Node) {
	for _, n := range parent.Children {
		switch ours, isNamed := strings.CutPrefix(n.Refusal, settings.NamedField); {
		case n.Refusal == "" || hasSeveralRefusals(n):
			m.addRefusals(n)
		case isNamed:
			m.Named = withField(m.Named, n, ours)
		case n.Refusal == settings.DeprecatedField:
			m.Deprecated = append(m.Deprecated, n.Path)
		case n.Refusal != settings.OutputOnlyField:
			m.Refused = withField(m.Refused, n, n.Refusal)
		}
	}
}

func hasSeveralRefusals(n *gkejson.Node) bool {
	return !n.IsLeaf() && slices.ContainsFunc(slices.Collect(n.Leaves()), func(leaf *gkejson.Node) bool {
		return !slices.Contains([]string{n.Refusal, settings.OutputOnlyField, settings.DeprecatedField}, leaf.Refusal)
	})
}

// withField adds a field to those that share its reason. One that follows its
// sibling is given by its last name alone, as some have dozens.
func withField(all []refusal, n *gkejson.Node, reason string) []refusal {
	i := slices.IndexFunc(all, func(r refusal) bool { return r.Reason == reason })
	if i < 0 {
		return append(all, refusal{[]string{n.Path}, reason, n})
	}
	name := n.Path
	if parent := all[i].last.Parent; parent == n.Parent {
		name = strings.TrimPrefix(name, parent.Path)
	}
	all[i].Fields, all[i].last = append(all[i].Fields, name), n
	return all
}

func valueOf(n *gkejson.Node) string {
	if len(n.Children) > 0 {
		var names []string
		for _, child := range n.Usable() {
			names = append(names, child.Field.JSONName())
		}
		return "list; each has `" + strings.Join(names, "`, `") + "`"
	}
	value := string(gkejson.KindOf(n.Field))
	if n.Field.Enum() != nil {
		value = "`" + strings.Join(gkejson.Choices(n.Field), "`, `") + "`"
	}
	return when(n.Field.IsList(), "list of ") + when(n.Field.IsMap(), "map of ") + value
}

func notesOn(f settings.GKEField) string {
	return strings.TrimSpace(when(f.Needs != "", "Needs "+f.Needs+". ") + when(!f.ReadBack, "**Not read back.** ") + when(f.Recorded, "Recorded. ") + f.Note)
}
