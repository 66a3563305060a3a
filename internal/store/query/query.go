// Package query compiles a list request (an AIP-160 filter, an order and a page
// token) into parameterised SQL. Nothing that a caller wrote enters the SQL text.
package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/fault"
)

// The sizes of a page.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
	// maxPageBytes is below the 4 MiB that a gRPC client takes by default.
	maxPageBytes = 3 << 20
)

// A Table is something that can be listed.
type Table struct {
	Select, From string
	// With, if not empty, is a WITH clause that columns may read. Its parameters, from $1, are WithArgs.
	With     string
	WithArgs []any
	// Bytes is an expression for the size of a row.
	Bytes string
	// Key is unique. It ends every order, so that a page starts at a definite row.
	Key         Column
	NewestFirst bool
	// Columns is keyed by the camelCase names that callers use, and Aliases
	// gives them further names.
	Columns map[string]Column
	Aliases map[string]string
}

// A Request asks for one page.
type Request struct {
	Filter, OrderBy, PageToken string
	PageSize                   int32
	// Limits are the server's own conditions, which no filter can widen.
	Limits []Limit
	// BeyondLimits, if not empty, is an SQL condition for the rows that the limits do not apply to.
	BeyondLimits string
	// Span, if not nil, bounds a key that is a Number.
	Span *Span
}

// A Span is the numbers above After, up to and including Through.
type Span struct{ After, Through int64 }

// A Limit keeps the rows whose column has one of the values.
type Limit struct {
	Column string
	Values []string
}

// A Statement is SQL with its parameters.
type Statement struct {
	SQL  string
	Args []any
}

// A Page is the statement for one page. It selects the table's columns, the row's
// position as a text[], three columns of its own, and whether the row fits on the
// page. If another page follows, one more row is selected, which does not fit.
type Page struct {
	Statement

	request string
}

// Compile returns the statement for r, or a fault that names what is wrong in it.
func (t Table) Compile(r Request) (*Page, error) {
	if r.PageSize < 0 {
		return nil, fault.New(fault.InvalidRequest, "pageSize", "%d is negative; use 1 to %d, or leave it out", r.PageSize, MaxPageSize)
	}
	p := &Page{request: fmt.Sprintf("%q %q %q %q", t.From, r.Filter, r.OrderBy, r.Limits)}
	where, err := t.where(&p.Statement, r)
	if err != nil {
		return nil, err
	}
	order, err := t.parseOrder(r.OrderBy)
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "orderBy", "%v", err)
	}
	if r.PageToken != "" {
		after, ok := p.after(order, r.PageToken)
		if !ok {
			return nil, fault.New(fault.InvalidRequest, "pageToken",
				"this is not a nextPageToken of this list; send it unchanged, with the same parent, filter and order, or leave it out to start again")
		}
		where += " AND " + after
	}
	size := min(cmp.Or(int(r.PageSize), DefaultPageSize), MaxPageSize)
	rows := fmt.Sprintf("SELECT %s, %s, %s AS bytes FROM %s WHERE %s ORDER BY %s LIMIT %d",
		t.Select, order.position(), t.Bytes, t.From, where, order.sql(), size+1)
	p.SQL = t.With + fmt.Sprintf(withinBytes, rows, size, maxPageBytes)
	return p, nil
}

// Count returns the statement that counts the rows on all pages of r. It selects the
// expressions that it is given and then the count, for each combination of their values.
func (t Table) Count(r Request, by ...string) (Statement, error) {
	return t.Aggregate(r, "count(*)", by...)
}

// Aggregate is Count, with any aggregate of the rows in place of their number.
func (t Table) Aggregate(r Request, aggregate string, by ...string) (Statement, error) {
	var s Statement
	where, err := t.where(&s, r)
	s.SQL = fmt.Sprintf("%sSELECT %s FROM %s WHERE %s GROUP BY %s",
		t.With, strings.Join(append(slices.Clip(by), aggregate), ", "), t.From, where, cmp.Or(strings.Join(by, ", "), "()"))
	return s, err
}

// where returns the condition for the rows that r asks for, and gives s its parameters.
func (t Table) where(s *Statement, r Request) (string, error) {
	s.Args = slices.Clone(t.WithArgs)
	filter, err := t.compileFilter(s, r.Filter)
	if err != nil {
		return "", fault.New(fault.InvalidRequest, "filter", "%v", err)
	}
	var limits []string
	for _, limit := range r.Limits {
		if len(limit.Values) == 1 { // lets an index give the order too
			limits = append(limits, limit.Column+" = "+s.bind(limit.Values[0]))
		} else {
			limits = append(limits, limit.Column+" = ANY("+s.bind(limit.Values)+")")
		}
	}
	if len(limits) > 0 && r.BeyondLimits != "" {
		limits = []string{"(" + strings.Join(limits, " AND ") + " OR " + r.BeyondLimits + ")"}
	}
	where := append([]string{filter}, limits...)
	if r.Span != nil {
		where = append(where, t.Key.sql+" > "+s.bind(r.Span.After), t.Key.sql+" <= "+s.bind(r.Span.Through))
	}
	return strings.Join(where, " AND "), nil
}

// withinBytes cuts a page short in the database, which knows the size of a large
// value without reading it. The first row always fits.
const withinBytes = `SELECT *, n = 1 OR n <= %[2]d AND total <= %[3]d
	FROM (SELECT *, count(*) OVER so_far AS n, sum(bytes) OVER so_far AS total FROM (%[1]s) page WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)) counted
	WHERE n <= 2 OR total - bytes <= %[3]d`

// bind adds a parameter and returns its placeholder.
func (s *Statement) bind(value any) string {
	s.Args = append(s.Args, value)
	return "$" + strconv.Itoa(len(s.Args))
}

// column finds a column by its name in camelCase or snake_case.
func (t Table) column(name string) (Column, bool) {
	words := strings.Split(name, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	name = strings.Join(words, "")
	c, ok := t.Columns[cmp.Or(t.Aliases[name], name)]
	return c, ok
}

func (t Table) names(keep func(Column) bool) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(t.Columns)), func(name string) bool { return !keep(t.Columns[name]) })
	return strings.Join(names, ", ")
}
