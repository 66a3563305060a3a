package query

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.einride.tech/aip/filtering"
	expr "google.golang.org/genproto/googleapis/api/expr/v1alpha1"
)

// The limits on a filter. The parser backtracks inside brackets, so depth is
// limited apart from length.
const (
	MaxFilterBytes = 16 << 10
	MaxFilterDepth = 10
)

const example = `write comparisons such as team = "payments", joined by AND, OR and NOT`

func (t Table) compileFilter(s *Statement, filter string) (string, error) {
	filter = strings.TrimSpace(filter)
	switch {
	case filter == "":
		return "TRUE", nil
	case len(filter) > MaxFilterBytes:
		return "", fmt.Errorf("it has %d bytes; the limit is %d", len(filter), MaxFilterBytes)
	case depth(filter) > MaxFilterDepth:
		return "", fmt.Errorf("its brackets nest deeper than the limit of %d", MaxFilterDepth)
	}
	var parser filtering.Parser
	parser.Init(filter)
	parsed, err := parser.Parse()
	if err != nil {
		return "", fmt.Errorf("%q cannot be parsed; %s", filter, example)
	}
	return compiler{t, s}.condition(parsed.GetExpr())
}

func depth(filter string) (deepest int) {
	var lexer filtering.Lexer
	lexer.Init(filter)
	for level := 0; ; {
		token, err := lexer.Lex()
		switch {
		case err != nil:
			return deepest
		case token.Type == filtering.TokenTypeLeftParen:
			level++
			deepest = max(deepest, level)
		case token.Type == filtering.TokenTypeRightParen:
			level--
		}
	}
}

type compiler struct {
	table Table
	*Statement
}

func (c compiler) condition(e *expr.Expr) (string, error) {
	call := e.GetCallExpr()
	args := call.GetArgs()
	switch function := call.GetFunction(); function {
	case "": // a bare word, which must be a boolean
		words := dotted(e)
		if column, ok := c.table.column(strings.Join(words, ".")); ok && column.kind == boolean {
			return column.sql, nil
		}
		word, _ := literal(e)
		return "", fmt.Errorf("%q stands alone; %s", word, example)
	case filtering.FunctionAnd, filtering.FunctionFuzzyAnd:
		return c.join(args, "(", " AND ")
	case filtering.FunctionOr:
		return c.join(args, "(", " OR ")
	case filtering.FunctionNot:
		return c.join(args, "NOT (", " AND ")
	case "=", "!=", "<", "<=", ">", ">=", filtering.FunctionHas:
		if len(args) == 2 {
			return c.comparison(args[0], function, args[1])
		}
	}
	return "", fmt.Errorf("there is no function %q; %s", call.GetFunction(), example)
}

func (c compiler) join(args []*expr.Expr, open, operator string) (string, error) {
	if len(args) == 0 {
		return "", errors.New("an operator has nothing to work on; " + example)
	}
	terms := make([]string, len(args))
	for i, arg := range args {
		var err error
		if terms[i], err = c.condition(arg); err != nil {
			return "", err
		}
	}
	return open + strings.Join(terms, operator) + ")", nil
}

func (c compiler) comparison(left *expr.Expr, operator string, right *expr.Expr) (string, error) {
	words := dotted(left)
	name := strings.Join(words, ".")
	value, ok := literal(right)
	if !ok {
		return "", fmt.Errorf("%s must be compared with one value; put it in quotes", name)
	}
	if all := name + value; !utf8.ValidString(all) || strings.ContainsRune(all, 0) {
		return "", errors.New("it holds a NUL or bytes that are not UTF-8; remove them")
	}
	for n := len(words); n > 0; n-- {
		column, ok := c.table.column(strings.Join(words[:n], "."))
		switch {
		case ok && column.kind == stringMap:
			return c.entry(column, name, words[n:], operator, value)
		case ok && n == len(words):
			return c.compare(column, name, operator, value)
		}
	}
	return "", fmt.Errorf("there is no field %q; use %s", name, c.table.names(func(Column) bool { return true }))
}

// dotted returns the words of a name such as labels.env, or nil if e is no name.
func dotted(e *expr.Expr) []string {
	if ident := e.GetIdentExpr(); ident != nil {
		return []string{ident.GetName()}
	}
	if member := e.GetSelectExpr(); member != nil {
		return append(dotted(member.GetOperand()), member.GetField())
	}
	return nil
}

// literal returns a value as text. It refuses a bare decimal, whose spelling
// the parser loses: 1.30 is not 1.3.
func literal(e *expr.Expr) (string, bool) {
	if call := e.GetCallExpr(); call.GetFunction() == filtering.FunctionTimestamp && len(call.GetArgs()) == 1 {
		return literal(call.GetArgs()[0])
	}
	switch constant := e.GetConstExpr().GetConstantKind().(type) {
	case *expr.Constant_StringValue:
		return constant.StringValue, true
	case *expr.Constant_Int64Value:
		return strconv.FormatInt(constant.Int64Value, 10), true
	}
	words := dotted(e)
	return strings.Join(words, "."), words != nil
}
