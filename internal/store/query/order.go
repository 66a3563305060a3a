package query

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

type sortKey struct {
	Column
	descending bool
}

type order []sortKey

func (t Table) parseOrder(orderBy string) (order, error) {
	var o order
	has := func(c Column) bool { return slices.ContainsFunc(o, func(k sortKey) bool { return k.sql == c.sql }) }
	for part := range strings.SplitSeq(orderBy, ",") {
		words := strings.Fields(part)
		if len(words) == 0 {
			continue
		}
		c, ok := t.column(words[0])
		if !ok || !c.sortable {
			return nil, fmt.Errorf("cannot order by %q; use %s", words[0], t.names(func(c Column) bool { return c.sortable }))
		}
		direction := strings.ToLower(strings.Join(words[1:], " "))
		if direction != "" && direction != "asc" && direction != "desc" {
			return nil, fmt.Errorf("%q is not a direction; write asc or desc, and commas between fields", direction)
		}
		if has(c) {
			return nil, fmt.Errorf("%q is there twice; name it once", words[0])
		}
		o = append(o, sortKey{c, direction == "desc"})
	}
	if !has(t.Key) {
		o = append(o, sortKey{t.Key, t.NewestFirst})
	}
	return o, nil
}

func (o order) sql() string {
	terms := make([]string, len(o))
	for i, k := range o {
		terms[i] = k.sql
		if k.descending {
			terms[i] += " DESC"
		}
	}
	return strings.Join(terms, ", ")
}

// position is the SQL for a row's sort keys as text; parse reads one back.
func (o order) position() string {
	terms := make([]string, len(o))
	for i, k := range o {
		terms[i] = k.sql + "::text"
		if k.kind == timestamp {
			terms[i] = "to_char(" + k.sql + ` AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`
		}
	}
	return "ARRAY[" + strings.Join(terms, ", ") + "]"
}

func (k sortKey) bind(p *Page, value string) (placeholder string, ok bool) {
	switch k.kind {
	case timestamp:
		t, err := time.Parse(time.RFC3339Nano, value)
		return p.bind(t), err == nil
	case number:
		n, err := strconv.ParseInt(value, 10, 64)
		return p.bind(n) + "::bigint", err == nil
	case version:
		parts, ok := numbers(value, "{,}")
		return p.bind(parts) + "::integer[]", ok
	default:
		return p.bind(value), utf8.ValidString(value)
	}
}

// A token is a checksum and then a position, its parts separated by NUL, which
// no column can hold. The checksum catches mistakes; it is no secret, as a
// position opens nothing that a filter could not.
const checksumSize = 8

func (p *Page) checksum(position []byte) []byte {
	sum := sha256.Sum256(append([]byte(p.request), position...))
	return sum[:checksumSize]
}

// TokenAfter returns the token of the page that follows the row at position.
func (p *Page) TokenAfter(position []string) string {
	body := []byte(strings.Join(position, "\x00"))
	return base64.RawURLEncoding.EncodeToString(append(p.checksum(body), body...))
}

// after returns the condition for the rows that come after a token's position.
func (p *Page) after(o order, token string) (sql string, ok bool) {
	raw, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(raw) < checksumSize || !bytes.Equal(raw[:checksumSize], p.checksum(raw[checksumSize:])) {
		return "", false
	}
	position := strings.Split(string(raw[checksumSize:]), "\x00")
	if len(position) != len(o) {
		return "", false
	}
	for i, k := range slices.Backward(o) {
		value, ok := k.bind(p, position[i])
		if !ok {
			return "", false
		}
		beyond := ">"
		if k.descending {
			beyond = "<"
		}
		if sql == "" {
			sql = fmt.Sprintf("%s %s %s", k.sql, beyond, value)
		} else { // the first term alone lets an index find the start
			sql = fmt.Sprintf("%[1]s %[2]s= %[3]s AND (%[1]s %[2]s %[3]s OR %[4]s)", k.sql, beyond, value, sql)
		}
	}
	return sql, true
}
