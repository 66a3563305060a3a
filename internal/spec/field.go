package spec

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// A Field is one field of a cluster's spec, or of each of its pools. Its methods
// take the message that it belongs to: a *ClusterSpec or a *NodePool, which may
// be nil unless it is changed.
type Field struct {
	name   string // JSON names joined by dots
	route  []protoreflect.FieldDescriptor
	inPool bool
}

// The fields that decide which other fields a spec can have.
var (
	Mode      = ClusterField("mode")
	NodePools = ClusterField("nodePools")
)

// ClusterField returns the field of that name, such as networking.dns. It panics if there is none.
func ClusterField(name string) *Field { return newField(name, false) }

// PoolField is ClusterField for a field of a pool.
func PoolField(name string) *Field { return newField(name, true) }

func newField(name string, inPool bool) *Field {
	f, message := &Field{name: name, inPool: inPool}, (*slipwayv1.ClusterSpec)(nil).ProtoReflect().Descriptor()
	if inPool {
		message = (*slipwayv1.NodePool)(nil).ProtoReflect().Descriptor()
	}
	for part := range strings.SplitSeq(name, ".") {
		fd := message.Fields().ByJSONName(part)
		if fd == nil {
			panic("spec: there is no field " + name)
		}
		f.route, message = append(f.route, fd), fd.Message()
	}
	return f
}

// Child returns the named field inside f.
func (f *Field) Child(name string) *Field { return newField(f.name+"."+name, f.inPool) }

// String returns the field's name below the spec or the pool.
func (f *Field) String() string { return f.name }

// InPool reports whether it is a field of a pool.
func (f *Field) InPool() bool { return f.inPool }

// IsObject reports whether it holds a JSON object.
func (f *Field) IsObject() bool { return field.IsObject(f.descriptor()) }

// Path returns the path of a cluster's field. For a pool's, it names no pool.
func (f *Field) Path() field.Path { return f.In("") }

// In returns the field's path in the named pool, or else in the cluster.
func (f *Field) In(pool string) field.Path {
	if f.inPool {
		return Entry(NodePools.Path(), pool).Child(f.name)
	}
	return field.Spec.Child(f.name)
}

// Paths returns the path of each field, in the named pool or else in the cluster.
func Paths(pool string, fields ...*Field) field.Set {
	paths := make(field.Set, len(fields))
	for i, f := range fields {
		paths[i] = f.In(pool)
	}
	return paths
}

func (f *Field) descriptor() protoreflect.FieldDescriptor { return f.route[len(f.route)-1] }

// parent returns the message that holds the field. It is read-only if it is unset.
func (f *Field) parent(m proto.Message) protoreflect.Message {
	parent := m.ProtoReflect()
	for _, fd := range f.route[:len(f.route)-1] {
		parent = parent.Get(fd).Message()
	}
	return parent
}

func (f *Field) mutableParent(m proto.Message) protoreflect.Message {
	parent := m.ProtoReflect()
	for _, fd := range f.route[:len(f.route)-1] {
		parent = parent.Mutable(fd).Message()
	}
	return parent
}

func (f *Field) value(m proto.Message) protoreflect.Value { return f.parent(m).Get(f.descriptor()) }

// IsSet reports whether m sets the field.
func (f *Field) IsSet(m proto.Message) bool {
	parent := m.ProtoReflect()
	for _, fd := range f.route[:len(f.route)-1] {
		if !parent.Has(fd) { // most are not set, and this is much quicker than getting an empty one
			return false
		}
		parent = parent.Get(fd).Message()
	}
	return parent.Has(f.descriptor())
}

// InUse reports whether m sets the field to something other than false or 0.
func (f *Field) InUse(m proto.Message) bool { return f.IsSet(m) && !isZero(f.descriptor(), f.value(m)) }

// Off reports whether m sets the field to false or 0.
func (f *Field) Off(m proto.Message) bool { return f.IsSet(m) && isZero(f.descriptor(), f.value(m)) }

func isZero(fd protoreflect.FieldDescriptor, value protoreflect.Value) bool {
	return fd.HasPresence() && fd.Message() == nil && value.Equal(fd.Default())
}

// Text returns the field's value as users see it; "" if it is unset.
func (f *Field) Text(m proto.Message) string {
	if !f.IsSet(m) {
		return ""
	}
	return field.Text(f.descriptor(), f.value(m))
}

// Clear unsets the fields in m.
func Clear(m proto.Message, fields ...*Field) {
	for _, f := range fields {
		if parent := f.parent(m); parent.Has(f.descriptor()) {
			parent.Clear(f.descriptor())
		}
	}
}

// Plain lists the types that Get and Put take.
type Plain interface {
	bool | int32 | string | []string
}

// Get returns the field's value, which must be a T.
func Get[T Plain](m proto.Message, f *Field) (v T) {
	switch stored, v := f.value(m), any(&v); v := v.(type) {
	case *bool:
		*v = stored.Bool()
	case *int32:
		*v = int32(stored.Int())
	case *string:
		*v = stored.String()
	case *[]string:
		list := stored.List()
		*v = slices.Grow(*v, list.Len())
		for i := range list.Len() {
			*v = append(*v, list.Get(i).String())
		}
	}
	return v
}

// Put sets the field, which must be a T.
func Put[T Plain](m proto.Message, f *Field, v T) {
	parent, fd := f.mutableParent(m), f.descriptor()
	members, isList := any(v).([]string)
	if !isList {
		parent.Set(fd, protoreflect.ValueOf(v))
		return
	}
	parent.Clear(fd)
	for _, member := range members {
		parent.Mutable(fd).List().Append(protoreflect.ValueOfString(member))
	}
}

// texts returns the value of a string field that is set, or the members of a list of strings.
func (f *Field) texts(m proto.Message) []string {
	if f.descriptor().IsList() {
		return Get[[]string](m, f)
	}
	return []string{Get[string](m, f)}
}

// Scalar lists the types of single values, enums among them.
type Scalar interface{ ~bool | ~int32 | ~string }

// A State is a field at one value.
type State struct {
	Field *Field
	value protoreflect.Value
}

// With returns the state in which the field has the value.
func With[T Scalar](f *Field, value T) State { return State{f, valueOf(value)} }

func valueOf[T Scalar](v T) protoreflect.Value {
	if enum, ok := any(v).(protoreflect.Enum); ok {
		return protoreflect.ValueOfEnum(enum.Number())
	}
	return protoreflect.ValueOf(v)
}

// Holds reports whether m sets the field to the value.
func (s State) Holds(m proto.Message) bool {
	return s.Field.IsSet(m) && s.Field.value(m).Equal(s.value)
}

// Contradicted reports whether m sets the field to another value.
func (s State) Contradicted(m proto.Message) bool { return s.Field.IsSet(m) && !s.Holds(m) }

func (s State) apply(m proto.Message) { s.Field.mutableParent(m).Set(s.Field.descriptor(), s.value) }

// String returns the value as users see it.
func (s State) String() string { return field.Text(s.Field.descriptor(), s.value) }
