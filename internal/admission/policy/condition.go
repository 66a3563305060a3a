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
type Condition struct{ program cel.Program }

// CompileCondition checks a condition's syntax, fields and type.
func CompileCondition(source string) (Condition, error) {
	env, err := requestEnvironment()
	if err != nil {
		return Condition{}, err
	}
	program, err := compile(env, source, cel.EvalOptions(cel.OptPartialEval))
	return Condition{program}, err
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

// TestAnyFields evaluates it for a request that may name any fields. It is Met if it depends on them.
func (c Condition) TestAnyFields(of *slipwayv1.Cluster, r cluster.Request) Outcome {
	return c.test(of, r, cel.AttributePattern("request").QualString("fields"))
}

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
func checkNames(checked *cel.Ast) error {
	for _, call := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.CallKind)) {
		operands := call.AsCall().Args()
		i := slices.IndexFunc(operands, func(e ast.Expr) bool {
			return e.AsSelect().Operand().AsIdent() == "request" && namesOf[e.AsSelect().FieldName()] != nil
		})
		if i < 0 || len(operands) != 2 {
			continue
		}
		field, other := operands[i].AsSelect().FieldName(), operands[1-i]
		valid := strings.Join(namesOf[field], ", ")
		switch call.AsCall().FunctionName() {
		case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
			return fmt.Errorf("request.%s is text, which is ordered by the alphabet; use ==, != or in, with %s", field, valid)
		case operators.Equals, operators.NotEquals, operators.In:
			for _, e := range append([]ast.Expr{other}, other.AsList().Elements()...) {
				if name, isText := e.AsLiteral().(types.String); isText && !slices.Contains(namesOf[field], string(name)) {
					return fmt.Errorf("request.%s is never %q; it is one of %s", field, string(name), valid)
				}
			}
		}
	}
	return nil
}
