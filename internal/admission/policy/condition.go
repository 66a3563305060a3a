package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
)

// request is the variable of that name.
type request struct {
	Verb       string   `cel:"verb"`
	Actor      string   `cel:"actor"`
	Impact     string   `cel:"impact"`
	Fields     []string `cel:"fields"`
	EvictsPods bool     `cel:"evicts_pods"`
	Destroys   bool     `cel:"destroys"`
}

var requestEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	return env.Extend(
		ext.NativeTypes(reflect.TypeFor[request](), ext.ParseStructTags(true)),
		cel.Variable("request", cel.ObjectType("policy.request")),
	)
})

// A Condition is a compiled expression over `cluster` and `request`.
type Condition struct {
	program cel.Program
	// Probes are the tests to try of a request whose fields are not known.
	Probes []Test
}

// A Test evaluates a condition.
type Test func(*slipwayv1.Cluster, cluster.Request) Outcome

// CompileCondition checks a condition's syntax, fields and type.
func CompileCondition(source string) (Condition, error) {
	env, err := requestEnvironment()
	if err != nil {
		return Condition{}, err
	}
	checked, program, err := compile(env, source, cel.EvalOptions(cel.OptPartialEval))
	if err != nil {
		return Condition{}, err
	}
	c, root := Condition{program: program}, ast.NavigateAST(checked.NativeRep())
	c.Probes = c.probesFor(root)
	return c, checkNames(root)
}

// probesFor leaves the fields open, which counts as met if the outcome depends on them. One part of a
// condition can hide another that way, so it also tries no field, and each text in the condition as one.
func (c Condition) probesFor(root ast.NavigableExpr) []Test {
	probes := []Test{c.Test}
	if len(ast.MatchDescendants(root, func(e ast.NavigableExpr) bool { return requestField(e) == "fields" })) == 0 {
		return probes
	}
	for _, constant := range ast.MatchDescendants(root, ast.KindMatcher(ast.LiteralKind)) {
		if text, isText := constant.AsLiteral().(types.String); isText {
			probes = append(probes, func(of *slipwayv1.Cluster, r cluster.Request) Outcome {
				r.Fields = []field.Path{field.Path(text)}
				return c.test(of, r)
			})
		}
	}
	return append(probes, func(of *slipwayv1.Cluster, r cluster.Request) Outcome {
		return c.test(of, r, cel.AttributePattern("request").QualString("fields"))
	})
}

// requestField returns X if e is request.X, and else "".
func requestField(e ast.Expr) string {
	if e.AsSelect().Operand().AsIdent() != "request" {
		return ""
	}
	return e.AsSelect().FieldName()
}

// An Outcome is what a condition gives, in order of certainty that it is met.
type Outcome int

// The outcomes.
const (
	Unmet Outcome = iota
	// Failed: it cannot be evaluated, as when it reads a label that is not there.
	Failed
	Met
)

// Test evaluates the condition.
func (c Condition) Test(of *slipwayv1.Cluster, r cluster.Request) Outcome { return c.test(of, r) }

func (c Condition) test(of *slipwayv1.Cluster, r cluster.Request, unknown ...*cel.AttributePatternType) Outcome {
	seen := &request{Verb: r.Verb.String(), Actor: r.Actor, Impact: r.Impact.String(), EvictsPods: r.EvictsPods, Destroys: r.Destroys}
	for _, path := range r.Fields {
		seen.Fields = append(seen.Fields, string(path))
	}
	variables, err := cel.PartialVars(map[string]any{"cluster": of, "request": seen}, unknown...)
	if err != nil {
		return Failed
	}
	switch result, _, err := c.program.Eval(variables); {
	case err != nil:
		return Failed
	case result == types.False:
		return Unmet
	default:
		return Met
	}
}

// namesOf lists the values of the request's fields that are text but take only a few.
var namesOf = map[string][]string{
	"verb":   {"CREATE", "UPDATE", "RECONCILE", "DELETE", "ABANDON", "ADOPT"},
	"impact": {"IN_PLACE", "RECREATE_NODES", "DELETE_NODE_POOL", "REPLACE_CLUSTER"},
}

// checkNames refuses the comparisons of a verb or an impact that would silently hold
// nothing: with a misspelt name, or by an order that is the alphabet's.
func checkNames(root ast.NavigableExpr) error {
	for _, call := range ast.MatchDescendants(root, ast.KindMatcher(ast.CallKind)) {
		operands := call.AsCall().Args()
		i := slices.IndexFunc(operands, func(e ast.Expr) bool { return namesOf[requestField(e)] != nil })
		if i < 0 || len(operands) != 2 {
			continue
		}
		name, other := requestField(operands[i]), operands[1-i]
		valid := strings.Join(namesOf[name], ", ")
		switch call.AsCall().FunctionName() {
		case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
			return fmt.Errorf("request.%s is text, which is ordered by the alphabet; use ==, != or in, with %s", name, valid)
		case operators.Equals, operators.NotEquals, operators.In:
			for _, e := range append([]ast.Expr{other}, other.AsList().Elements()...) {
				if text, isText := e.AsLiteral().(types.String); isText && !slices.Contains(namesOf[name], string(text)) {
					return fmt.Errorf("request.%s is never %q; it is one of %s", name, string(text), valid)
				}
			}
		}
	}
	return nil
}
