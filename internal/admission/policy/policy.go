// Package policy evaluates a platform team's rules, written in CEL, on clusters and on requests to them.
package policy

import (
	"errors"
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// costLimit is in CEL's own units, about one for each step of evaluation. A
// rule that looks at every label of every pool needs a small part of it.
const costLimit = 200_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Container("slipway.v1"),
		cel.Types(&slipwayv1.Cluster{}),
		cel.Variable("cluster", cel.ObjectType("slipway.v1.Cluster")),
		ext.Strings(),
	)
})

// A Rule is a compiled expression over `cluster`.
type Rule struct{ program cel.Program }

// Compile checks a rule's syntax, fields and type.
func Compile(source string) (Rule, error) {
	env, err := environment()
	if err != nil {
		return Rule{}, err
	}
	_, program, err := compile(env, source)
	return Rule{program}, err
}

func compile(env *cel.Env, source string, options ...cel.ProgramOption) (*cel.Ast, cel.Program, error) {
	checked, issues := env.Compile(source)
	if found := issues.Errors(); len(found) > 0 {
		return nil, nil, fmt.Errorf("%s, at column %d; fields are in snake_case", found[0].Message, found[0].Location.Column()+1)
	}
	if !checked.OutputType().IsExactType(cel.BoolType) {
		return nil, nil, fmt.Errorf("it gives %s; it must give true or false", checked.OutputType())
	}
	program, err := env.Program(checked, append(options, cel.CostLimit(costLimit))...)
	return checked, program, err
}

// Holds reports whether a cluster complies. It fails if the rule cannot be
// evaluated, as when it reads a label that is not there or costs too much.
func (r Rule) Holds(cluster *slipwayv1.Cluster) (bool, error) {
	result, _, err := r.program.Eval(map[string]any{"cluster": cluster})
	if err != nil {
		return false, err
	}
	holds, ok := result.Value().(bool)
	if !ok {
		return false, errors.New("it gave neither true nor false")
	}
	return holds, nil
}
