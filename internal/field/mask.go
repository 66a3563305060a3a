package field

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// Parse reads one path of an update mask. It takes snake_case and camelCase,
// and a key after a dot, in backticks or in brackets; "*" is the whole spec.
func Parse(raw string) (Path, error) {
	rest := strings.TrimSpace(raw)
	if rest == "*" {
		return Spec, nil
	}
	var path Path
	message := (*slipwayv1.Cluster)(nil).ProtoReflect().Descriptor()
	for {
		name := rest
		if end := strings.IndexAny(rest, ".["); end >= 0 {
			name = rest[:end]
		}
		fd := lookUp(message, name)
		if fd == nil {
			return "", fmt.Errorf("%s has no field %q; it has %s", message.Name(), name, fieldNames(message))
		}
		path, rest = path.Child(fd.JSONName()), rest[len(name):]
		if IsObject(fd) {
			return parseMembers(path, rest)
		}
		named := isNamedList(fd)
		if rest != "" && (named || fd.IsMap()) {
			key, after, err := cutKey(rest, named)
			if err != nil {
				return "", err
			}
			path, rest = path.Key(key), after
		}
		if rest == "" {
			return path, nil
		}
		if rest[0] != '.' || (!named && !isBranch(fd)) {
			return "", fmt.Errorf("%s is replaced whole: name it with nothing after it", path)
		}
		message, rest = fd.Message(), rest[1:]
	}
}

// parseMembers reads the rest of a path inside a JSON object, whose names it cannot check.
func parseMembers(path Path, rest string) (Path, error) {
	for rest != "" {
		if rest[0] != '.' && rest[0] != '[' {
			return "", fmt.Errorf("a dot is missing after %s", path)
		}
		key, after, err := cutKey(rest, true)
		if bracket := strings.IndexByte(rest, '['); rest[0] == '.' && bracket > 1 && !strings.ContainsAny(rest[1:bracket], ".`") {
			key, after, err = cutKey(rest[:bracket], true)
			after += rest[bracket:]
		}
		if err != nil {
			return "", err
		}
		path, rest = path.Member(key), after
	}
	return path, nil
}

// cutKey reads the key at the start of s. A bare map key runs to the end, as
// label keys may hold dots; a bare name in a list runs to the next dot.
func cutKey(s string, named bool) (key, rest string, err error) {
	closed := true
	switch {
	case s[0] == '[':
		key, rest, closed = strings.Cut(s[1:], "]")
	case strings.HasPrefix(s, ".`"):
		key, rest, closed = strings.Cut(s[2:], "`")
	default:
		key = s[1:]
		if dot := strings.IndexByte(key, '.'); named && dot >= 0 {
			key, rest = key[:dot], key[dot:]
		}
	}
	switch {
	case !closed:
		return "", "", errors.New("a bracket or backtick is not closed")
	case key == "" || key == "*" || strings.ContainsAny(key, "[]") || strings.ContainsFunc(key, unicode.IsControl):
		return "", "", fmt.Errorf("%q is not a key: name one entry, or the field alone for all of them", key)
	}
	return key, rest, nil
}

func lookUp(message protoreflect.MessageDescriptor, name string) protoreflect.FieldDescriptor {
	if fd := message.Fields().ByJSONName(name); fd != nil {
		return fd
	}
	return message.Fields().ByName(protoreflect.Name(name))
}

func fieldNames(message protoreflect.MessageDescriptor) string {
	names := make([]string, message.Fields().Len())
	for i := range names {
		names[i] = message.Fields().Get(i).JSONName()
	}
	return strings.Join(names, ", ")
}
