package query_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/store/query"
)

var table = query.Table{
	Select: "x", Bytes: "1", From: "t", Key: query.Text("name"),
	Columns: map[string]query.Column{
		"name": query.Text("name").Sortable(), "createTime": query.Time("made").Sortable(), "done": query.Bool("done"),
		"state": query.Enum("state", map[string]int32{"STATE_UNSPECIFIED": 0, "ACTIVE": 1}), "labels": query.Map("labels"),
		"version": query.Version("name", "made").Sortable(), "fields": query.List("labels"), "violates": query.Keys("labels", []string{"a"}),
		"conditions.Ready": query.Cases(map[string]string{"TRUE": "done", "FALSE": "NOT done"}),
	},
}

var filters = map[string]string{
	`name = "a" OR name = b AND done`: "((name = $1 OR name = $2) AND done) [a b]", // OR binds tighter in AIP-160
	`NOT state = active`:              "NOT (state = $1) [ACTIVE]",
	`name = "a_*" name:"5%"`:          `(name LIKE $1 AND name ILIKE $2) [a\_% %5\%%]`,
	`labels."a.b/c" != 7`:             "coalesce((labels ->> $1::text), '') != $2 [a.b/c 7]",
	`labels.env = "a\"b"`:             `labels @> $1::jsonb [{"env":"a\"b"}]`,
	`labels:env`:                      "(labels ->> $1::text) IS NOT NULL [env]",
	`version < "1.34.10"`:             "(made >= $1::integer[] AND made < $2::integer[]) [[0] [1 34 10]]",
	`version != "1.34"`:               "NOT ((made >= $1::integer[] AND made < $2::integer[])) [[1 34] [1 35]]",
	`version > "1.34.2-gke.7"`:        "made >= $1::integer[] [[1 34 2 8]]",
	`version = "1.3*"`:                "name LIKE $1 [1.3%]",
	`conditions.Ready != true`:        "NOT ((done)) []",
	`violates = a`:                    "labels ? $1 [a]",

	`version < "new"`:                 `filter: version is a version, and "new" is none`,
	`violates = b`:                    "filter: violates can only be = or != one of a",
	`colour = red`:                    `filter: there is no field "colour"; use conditions.Ready, createTime, done, fields, labels, name, state`,
	`state = ACTIV`:                   "filter: state can only be = or != one of ACTIVE",
	`name = 1.30`:                     "filter: name must be compared with one value; put it in quotes",
	`create_time > yesterday`:         "filter: create_time is a time",
	`payments`:                        `filter: "payments" stands alone`,
	`name = `:                         `filter: "name =" cannot be parsed`,
	`name = "\x00"`:                   "filter: it holds a NUL",
	`AND()`:                           "filter: ",
	strings.Repeat("f(", 40):          "filter: its brackets nest deeper",
	strings.Repeat("done AND ", 2000): "filter: it has 17999 bytes",
}

func TestFilters(t *testing.T) {
	for filter, want := range filters {
		page, err := table.Compile(query.Request{Filter: filter})
		got := fmt.Sprint(err)
		if err == nil {
			_, where, _ := strings.Cut(page.SQL, "WHERE ")
			where, _, _ = strings.Cut(where, " ORDER BY")
			got = fmt.Sprint(where, " ", page.Args)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s:\ngot  %s\nwant %s", filter, got, want)
		}
	}
}

func TestATokenServesOnlyItsOwnList(t *testing.T) {
	request := query.Request{OrderBy: "createTime desc", Limits: []query.Limit{{Column: "team", Values: []string{"a"}}}}
	first, err := table.Compile(request)
	if err != nil {
		t.Fatal(err)
	}
	request.PageToken = first.TokenAfter([]string{"2027-01-01T00:00:00.000001Z", "last"})
	next, err := table.Compile(request)
	if want := "made <= $3 AND (made < $3 OR name > $2)"; err != nil || !strings.Contains(next.SQL, want) {
		t.Fatalf("got %v, %v; want %s", next, err, want)
	}
	for name, change := range map[string]func(*query.Request){
		"another filter": func(r *query.Request) { r.Filter = "done" },
		"another order":  func(r *query.Request) { r.OrderBy = "createTime" },
		"another limit":  func(r *query.Request) { r.Limits = nil },
		"cut short":      func(r *query.Request) { r.PageToken = r.PageToken[:20] },
		"not a time":     func(r *query.Request) { r.PageToken = first.TokenAfter([]string{"soon", "last"}) },
	} {
		changed := request
		change(&changed)
		if _, err := table.Compile(changed); err == nil || !strings.HasPrefix(err.Error(), "pageToken: ") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// ownWords is everything that may appear in a statement for the table above.
var ownWords = regexp.MustCompile(`^SELECT \*, n = 1 OR n <= 100 AND total <= \d+\s+FROM \(SELECT \*, count.* AS total FROM \(SELECT x|` +
	`LIMIT 101\) page WINDOW .* counted\s+WHERE n <= 2 OR total - bytes <= \d+$|ARRAY\[.*\], 1 AS bytes FROM t WHERE|ORDER BY|name|made|done|state|labels|coalesce|` +
	`EXISTS \(SELECT FROM unnest|item|WHERE|::integer\[\]|'\{\}'|\?|TRUE|AND|OR|NOT|I?LIKE|IS|NULL|DESC|\$\d+|::text|::jsonb|->>|@>|''|[<>!=(), ]`)

func FuzzCompile(f *testing.F) {
	for filter := range filters {
		f.Add(filter, "createTime desc", "")
	}
	page, _ := table.Compile(query.Request{})
	f.Add("", "", page.TokenAfter([]string{"'; --"}))
	f.Fuzz(func(t *testing.T, filter, order, token string) {
		page, err := table.Compile(query.Request{Filter: filter, OrderBy: order, PageToken: token})
		if err != nil {
			if fault.ReasonOf(err) != fault.InvalidRequest {
				t.Errorf("an error that is not the caller's: %v", err)
			}
		} else if rest := ownWords.ReplaceAllString(page.SQL, ""); rest != "" {
			t.Errorf("%q got into %s", rest, page.SQL)
		}
	})
}
