package model

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// This file holds the ways to read and copy the fields of any message.

// setFields returns the sorted names of the fields that a message carries, less the given ones.
// A field newer than this build's API appears as "(unknown field)".
func setFields(m proto.Message, except ...string) []string {
	var names []string
	m.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		if name := string(field.Name()); !slices.Contains(except, name) {
			names = append(names, name)
		}
		return true
	})
	if len(m.ProtoReflect().GetUnknown()) > 0 {
		names = append(names, "(unknown field)")
	}
	slices.Sort(names)
	return names
}

// copyField puts a field of a request at a dotted path of another message, in place of all that was there.
func copyField(into proto.Message, path string, request proto.Message, name string) {
	field := func(m protoreflect.Message, name string) protoreflect.FieldDescriptor {
		return m.Descriptor().Fields().ByName(protoreflect.Name(name))
	}
	from, to := request.ProtoReflect(), into.ProtoReflect()
	steps := strings.Split(path, ".")
	for _, parent := range steps[:len(steps)-1] {
		to = to.Mutable(field(to, parent)).Message()
	}
	to.Set(field(to, steps[len(steps)-1]), from.Get(field(from, name)))
}

// mergeFields replaces each field that was sent, and keeps the others. Unlike proto.Merge it goes
// only one level deep, and does not append to lists.
func mergeFields[M proto.Message](into, sent M) {
	sent.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		into.ProtoReflect().Set(field, value)
		return true
	})
	mergeUnknown(into, sent)
}

// mergeUnknown is mergeFields for only the fields that are newer than this build's API.
func mergeUnknown[M proto.Message](into, sent M) {
	fields := unknownFields(into)
	maps.Copy(fields, unknownFields(sent))
	var merged []byte
	for _, number := range slices.Sorted(maps.Keys(fields)) {
		merged = append(merged, fields[number]...)
	}
	into.ProtoReflect().SetUnknown(merged)
}

func unknownFields(m proto.Message) map[protowire.Number][]byte {
	fields := map[protowire.Number][]byte{}
	for rest := m.ProtoReflect().GetUnknown(); ; {
		number, _, length := protowire.ConsumeField(rest)
		if length < 0 {
			return fields
		}
		fields[number], rest = append(fields[number], rest[:length]...), rest[length:]
	}
}
