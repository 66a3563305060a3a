package query

import (
	"maps"
	"slices"
)

type kind int

const (
	text kind = iota
	enum
	boolean
	timestamp
	number
	version
	stringMap
	textList
	keySet
)

// A Column is an SQL expression that callers can filter by.
type Column struct {
	sql      string
	kind     kind
	sortable bool
	// values is those that an enum or a set of keys can have, and cases the SQL that tests for each, if that is not a comparison.
	values []string
	cases  map[string]string
	// text is the SQL for a version as it is written.
	text string
}

// Text is a column of text that is never NULL.
func Text(sql string) Column { return Column{sql: sql, kind: text} }

// Enum is a column that holds the names of a protocol buffer enum.
func Enum(sql string, values map[string]int32) Column {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool { return values[name] == 0 })
	return Column{sql: sql, kind: enum, values: names}
}

// Cases is an enum that is given as a condition for each of its values.
func Cases(cases map[string]string) Column {
	return Column{kind: enum, values: slices.Sorted(maps.Keys(cases)), cases: cases}
}

// Bool is a column of booleans.
func Bool(sql string) Column { return Column{sql: sql, kind: boolean} }

// Time is a column of timestamps.
func Time(sql string) Column { return Column{sql: sql, kind: timestamp} }

// Number is a column of integers, for use as a Table's Key.
func Number(sql string) Column { return Column{sql: sql, kind: number} }

// Version is a column of versions as text, and beside it one of their numbers as an
// integer[], which is empty where there is no version.
func Version(text, numbers string) Column { return Column{sql: numbers, kind: version, text: text} }

// Map is a jsonb column that maps text to text.
func Map(sql string) Column { return Column{sql: sql, kind: stringMap} }

// List is a text[] column. It matches what any of its items matches.
func List(sql string) Column { return Column{sql: sql, kind: textList} }

// Keys is a jsonb column that equals each of its keys, which are among the given ones.
func Keys(sql string, keys []string) Column { return Column{sql: sql, kind: keySet, values: keys} }

// Sortable lets callers order by the column, which must never be NULL.
func (c Column) Sortable() Column {
	c.sortable = true
	return c
}
