package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// A section is the fields of one message directly below the spec.
type section struct {
	Name string
	Rows []row
}

// namedPage is what settings.md is made from.
type namedPage struct {
	Sections   []section
	Exceptions []*spec.Rule
}

func exceptions() []*spec.Rule {
	return slices.DeleteFunc(slices.Clone(settings.All.Rules()), func(r *spec.Rule) bool { return r.Exception == "" })
}

type row struct{ Field, Meaning, Default, Change, Autopilot string }

// api is the part of the OpenAPI document that holds the comments of fields.
type api struct {
	Definitions map[string]struct {
		Properties map[string]struct{ Description, Title string }
	}
}

func namedSettings() (*namedPage, error) {
	text, err := os.ReadFile(filepath.Join(root, "gen", "openapi", "openapi.json"))
	if err != nil {
		return nil, err
	}
	var comments api
	if err := json.Unmarshal(text, &comments); err != nil {
		return nil, fmt.Errorf("read the OpenAPI document: %w", err)
	}
	var sections []section
	for _, f := range settings.All.Fields() {
		group, name, nested := strings.Cut(strings.TrimPrefix(string(f.Path), "spec."), ".")
		if !nested {
			group, name = "spec", group
		}
		i := slices.IndexFunc(sections, func(s section) bool { return s.Name == group })
		if i < 0 {
			i, sections = len(sections), append(sections, section{Name: group})
		}
		sections[i].Rows = append(sections[i].Rows, row{
			Field: name, Meaning: comments.meaning(f.Descriptor), Default: initial(f), Autopilot: cmp.Or(f.Autopilot, "Yes"),
			Change: f.Change + when(f.Note != "", ". "+f.Note),
		})
	}
	return &namedPage{sections, exceptions()}, nil
}

func (a api) meaning(fd protoreflect.FieldDescriptor) string {
	message := strings.TrimPrefix(string(fd.Parent().FullName()), "slipway.v1.")
	property := a.Definitions[message].Properties[fd.JSONName()]
	meaning := strings.Join(strings.Fields(cmp.Or(property.Description, property.Title)), " ")
	var names []string
	switch {
	case fd.Enum() != nil:
		for values, i := fd.Enum().Values(), 1; i < values.Len(); i++ {
			names = append(names, string(values.Get(i).Name()))
		}
		return meaning + " Values: `" + strings.Join(names, "`, `") + "`."
	case fd.IsList() && fd.Message() != nil:
		for fields, i := fd.Message().Fields(), 0; i < fields.Len(); i++ {
			names = append(names, fields.Get(i).JSONName())
		}
		return meaning + " Each has `" + strings.Join(names, "`, `") + "`."
	}
	return meaning
}

func initial(f plan.Field) string {
	value := strings.ReplaceAll(strings.Trim(f.Default, "[]"), settings.ScopePrefix, "")
	if value == "" {
		return ""
	}
	bold := when(f.SlipwayDefault, "**")
	return bold + "`" + strings.ReplaceAll(value, ", ", "`, `") + "`" + bold
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
