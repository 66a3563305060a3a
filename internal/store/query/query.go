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

type kind int

const (
	text kind = iota
	enum
	boolean
	timestamp
	number
	stringMap
)

// A Column is an SQL expression that callers can filter by.
type Column struct {
	sql      string
	kind     kind
	values   map[string]int32
	sortable bool
}

// Text is a column of text that is never NULL.
func Text(sql string) Column { return Column{sql: sql, kind: text} }

// Enum is a column that holds the names of a protocol buffer enum.
func Enum(sql string, values map[string]int32) Column {
	return Column{sql: sql, kind: enum, values: values}
}

// Bool is a column of booleans.
func Bool(sql string) Column { return Column{sql: sql, kind: boolean} }

// Time is a column of timestamps.
func Time(sql string) Column { return Column{sql: sql, kind: timestamp} }

// Number is a column of integers, for use as a Table's Key.
func Number(sql string) Column { return Column{sql: sql, kind: number} }

// Map is a jsonb column that maps text to text.
func Map(sql string) Column { return Column{sql: sql, kind: stringMap} }

// Sortable lets callers order by the column, which must never be NULL.
func (c Column) Sortable() Column {
	c.sortable = true
	return c
}

// A Table is something that can be listed.
type Table struct {
	Select, From string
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
}

// A Limit keeps the rows whose column has one of the values.
type Limit struct {
	Column string
	Values []string
}

// A Page is the statement for one page. It selects the table's columns, the row's
// position as a text[], three columns of its own, and whether the row fits on the
// page. If another page follows, one more row is selected, which does not fit.
type Page struct {
	SQL  string
	Args []any

	request string
}

// Compile returns the statement for r, or a fault that names what is wrong in it.
func (t Table) Compile(r Request) (*Page, error) {
	if r.PageSize < 0 {
		return nil, fault.New(fault.InvalidRequest, "pageSize", "%d is negative; use 1 to %d, or leave it out", r.PageSize, MaxPageSize)
	}
	p := &Page{request: fmt.Sprintf("%q %q %q %q", t.From, r.Filter, r.OrderBy, r.Limits)}
	filter, err := t.compileFilter(p, r.Filter)
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "filter", "%v", err)
	}
	order, err := t.parseOrder(r.OrderBy)
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "orderBy", "%v", err)
	}
	where := []string{filter}
	for _, limit := range r.Limits {
		if len(limit.Values) == 1 { // lets an index give the order too
			where = append(where, limit.Column+" = "+p.bind(limit.Values[0]))
		} else {
			where = append(where, limit.Column+" = ANY("+p.bind(limit.Values)+")")
		}
	}
	if r.PageToken != "" {
		after, ok := p.after(order, r.PageToken)
		if !ok {
			return nil, fault.New(fault.InvalidRequest, "pageToken",
				"this is not a nextPageToken of this list; send it unchanged, with the same parent, filter and order, or leave it out to start again")
		}
		where = append(where, after)
	}
	size := min(cmp.Or(int(r.PageSize), DefaultPageSize), MaxPageSize)
	rows := fmt.Sprintf("SELECT %s, %s, %s AS bytes FROM %s WHERE %s ORDER BY %s LIMIT %d",
		t.Select, order.position(), t.Bytes, t.From, strings.Join(where, " AND "), order.sql(), size+1)
	p.SQL = fmt.Sprintf(withinBytes, rows, size, maxPageBytes)
	return p, nil
}

// withinBytes cuts a page short in the database, which knows the size of a large
// value without reading it. The first row always fits.
const withinBytes = `SELECT *, n = 1 OR n <= %[2]d AND total <= %[3]d
	FROM (SELECT *, count(*) OVER so_far AS n, sum(bytes) OVER so_far AS total FROM (%[1]s) page WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)) counted
	WHERE n <= 2 OR total - bytes <= %[3]d`

// bind adds a parameter and returns its placeholder.
func (p *Page) bind(value any) string {
	p.Args = append(p.Args, value)
	return "$" + strconv.Itoa(len(p.Args))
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
