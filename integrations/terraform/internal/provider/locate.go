package provider

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
)

var fieldSteps = regexp.MustCompile(`\[[^]]*]|[^.[]+`)

// locate turns a field such as spec.nodePools[web].machineType into the
// path of its attribute, or of the nearest one around it that the resource has.
func locate(field string, resource tftypes.Value) path.Path {
	at, value := path.Empty(), resource
	for _, step := range fieldSteps.FindAllString(field, -1) {
		key := strings.Trim(step, "[]")
		switch value.Type().(type) {
		case tftypes.Object, tftypes.Map:
			if key != step {
				return at.AtMapKey(key)
			}
			name := snakeCase(key)
			inner, ok := protoschema.ObjectOf(value)[name]
			if !ok {
				return at
			}
			at, value = at.AtName(name), inner
		case tftypes.List, tftypes.Tuple:
			items := protoschema.As[[]tftypes.Value](value)
			i := slices.IndexFunc(items, func(item tftypes.Value) bool { return isNamed(item, key) })
			if i < 0 {
				return at
			}
			at, value = at.AtListIndex(i), items[i]
		default:
			return at
		}
	}
	return at
}

// isNamed takes an item of any type, as nothing fixes those inside the spec.
func isNamed(item tftypes.Value, name string) bool {
	var attributes map[string]tftypes.Value
	return item.As(&attributes) == nil && attributes["name"].Equal(tftypes.NewValue(tftypes.String, name))
}

var capital = regexp.MustCompile(`[A-Z]`)

func snakeCase(name string) string { return strings.ToLower(capital.ReplaceAllString(name, "_$0")) }
