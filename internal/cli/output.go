package cli

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	_ "google.golang.org/protobuf/types/known/emptypb" // the response of a deletion
)

// format is the value of --output.
type format string

const (
	formatTable    format = "table"
	formatJSON     format = "json"
	formatYAML     format = "yaml"
	formatCSV      format = "csv"
	formatMarkdown format = "markdown"
)

// onlyFor names the one command that has a format, which is then among its annotations.
var onlyFor = map[format]string{formatCSV: "list", formatMarkdown: "plan"}

var formats = []string{string(formatTable), string(formatJSON), string(formatYAML), string(formatCSV), string(formatMarkdown)}

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(text string) error {
	if !slices.Contains(formats, text) {
		return errors.New("use table, json or yaml, or with list csv, or with plan markdown")
	}
	*f = format(text)
	return nil
}

// print writes message for programs, or calls forPeople.
func (a *app) print(message proto.Message, forPeople func()) error {
	if a.output == formatTable {
		forPeople()
		return nil
	}
	value, err := protojson.Marshal(message)
	if err != nil {
		return err
	}
	return a.printData(value)
}

func (a *app) printData(value []byte) error {
	if a.output == formatJSON {
		return a.data.JSON(value)
	}
	return a.data.YAML(value)
}
