package query

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.einride.tech/aip/filtering"
)

func (c compiler) entry(column Column, name string, key []string, operator, value string) (string, error) {
	lookUp := func(key string) string { return "(" + column.sql + " ->> " + c.bind(key) + "::text)" }
	switch {
	case len(key) == 0 && operator == filtering.FunctionHas:
		return lookUp(value) + " IS NOT NULL", nil
	case len(key) == 0:
		return "", fmt.Errorf(`%[1]s is a map; write %[1]s.KEY = "value", or %[1]s:KEY`, name)
	case value == "*" && operator == filtering.FunctionHas:
		return lookUp(strings.Join(key, ".")) + " IS NOT NULL", nil
	case operator == "=" && value != "" && !strings.Contains(value, "*"):
		// PostgreSQL has statistics for containment, and only guesses at a look-up.
		pair, err := json.Marshal(map[string]string{strings.Join(key, "."): value})
		return column.sql + " @> " + c.bind(string(pair)) + "::jsonb", err
	}
	return c.compare(Text("coalesce("+lookUp(strings.Join(key, "."))+", '')"), name, operator, value)
}

func (c compiler) compare(column Column, name, operator, value string) (string, error) {
	equality := operator == "=" || operator == "!="
	switch column.kind {
	case text:
		return c.compareText(column.sql, operator, value), nil
	case timestamp:
		if operator == filtering.FunctionHas && value == "*" {
			return column.sql + " IS NOT NULL", nil
		}
		t, err := time.Parse(time.RFC3339Nano, value)
		if err != nil || operator == filtering.FunctionHas {
			return "", fmt.Errorf(`%[1]s is a time; write, say, %[1]s > "2027-01-31T00:00:00Z"`, name)
		}
		// Never NULL, so that NOT means what it says.
		return fmt.Sprintf("(%[1]s IS NOT NULL AND %[1]s %[2]s %[3]s)", column.sql, operator, c.bind(t)), nil
	case boolean:
		b, err := strconv.ParseBool(value)
		if err != nil || !equality {
			return "", fmt.Errorf("%s can only be = or != true or false", name)
		}
		return column.sql + " " + operator + " " + c.bind(b), nil
	case version:
		return c.compareVersion(column, name, operator, value)
	case textList:
		some := "EXISTS (SELECT FROM unnest(" + column.sql + ") item WHERE " + c.compareText("item", strings.TrimPrefix(operator, "!"), value) + ")"
		return negatedIf(operator, some), nil
	case keySet:
		if operator == filtering.FunctionHas && value == "*" {
			return column.sql + " != '{}'", nil
		} else if len(column.values) == 0 {
			return "", fmt.Errorf("%s cannot be %q, as none are configured", name, value)
		} else if !slices.Contains(column.values, value) || !equality && operator != filtering.FunctionHas {
			return "", errOneOf(column, name, value)
		}
		return negatedIf(operator, column.sql+" ? "+c.bind(value)), nil
	default:
		upper := strings.ToUpper(value)
		if !slices.Contains(column.values, upper) || !equality {
			return "", errOneOf(column, name, value)
		} else if column.cases != nil {
			return negatedIf(operator, "("+column.cases[upper]+")"), nil
		}
		return column.sql + " " + operator + " " + c.bind(upper), nil
	}
}

func errOneOf(column Column, name, value string) error {
	return fmt.Errorf("%s can only be = or != one of %s; it is compared with %q", name, strings.Join(column.values, ", "), value)
}

var likePattern = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`, "*", "%")

func (c compiler) compareText(sql, operator, value string) string {
	wild := strings.Contains(value, "*")
	switch {
	case operator == filtering.FunctionHas && value == "*":
		return sql + " != ''"
	case operator == filtering.FunctionHas:
		return sql + " ILIKE " + c.bind("%"+likePattern.Replace(value)+"%")
	case operator == "=" && wild:
		return sql + " LIKE " + c.bind(likePattern.Replace(value))
	case operator == "!=" && wild:
		return sql + " NOT LIKE " + c.bind(likePattern.Replace(value))
	default:
		return sql + " " + operator + " " + c.bind(value)
	}
}

var versionPattern = regexp.MustCompile(`^v?(\d{1,9}(?:\.\d{1,9}){0,2}(?:-gke\.\d{1,9})?)$`)

// compareVersion takes a short version for all that begin with it: 1.34.9 is = "1.34", and not > it.
func (c compiler) compareVersion(column Column, name, operator, value string) (string, error) {
	match := versionPattern.FindStringSubmatch(value)
	isPattern := value == "" || strings.Contains(value, "*")
	if operator == filtering.FunctionHas || isPattern && (operator == "=" || operator == "!=") {
		return c.compareText(column.text, operator, value), nil
	} else if match == nil {
		return "", fmt.Errorf(`%[1]s is a version, and %[2]q is none; write, say, %[1]s < "1.34" or %[1]s = "1.34.2"`, name, value)
	}
	first, _ := numbers(strings.Replace(match[1], "-gke", "", 1), ".") // the pattern admits only digits
	beyond := slices.Clone(first)
	beyond[len(beyond)-1]++
	from := func(least []int32) string { return column.sql + " >= " + c.bind(least) + "::integer[]" }
	between := func(least, end []int32) string {
		return "(" + from(least) + " AND " + column.sql + " < " + c.bind(end) + "::integer[])"
	}
	lowest := []int32{0} // above the empty array of what has no version
	switch operator {
	case "<":
		return between(lowest, first), nil
	case "<=":
		return between(lowest, beyond), nil
	case ">":
		return from(beyond), nil
	case ">=":
		return from(first), nil
	default:
		return negatedIf(operator, between(first, beyond)), nil
	}
}

func numbers(text, separators string) (all []int32, ok bool) {
	all = []int32{}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		n, err := strconv.ParseInt(part, 10, 32)
		if err != nil {
			return nil, false
		}
		all = append(all, int32(n))
	}
	return all, true
}

// negatedIf turns a test for equality round if the operator is !=.
func negatedIf(operator, sql string) string {
	if operator == "!=" {
		return "NOT (" + sql + ")"
	}
	return sql
}
