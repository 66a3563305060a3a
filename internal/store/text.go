package store

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/slipway/slipway/internal/store/db"
)

// PostgreSQL refuses a NUL in text and in JSON, and protocol buffers refuse text
// that is not UTF-8. Either can come from outside, as in GKE's error messages, and
// a record that cannot be saved is stuck for good. So all text passes through here.

func storable(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
}

// storableJSON skips escaped backslashes, so that it does not mistake what follows one.
var storableJSON = strings.NewReplacer(`\\`, `\\`, `\u0000`, `\ufffd`).Replace

// storableMessage returns m, or a mended copy if any of its text needs mending.
func storableMessage[M proto.Message](m M) M {
	if !findUnstorable(m.ProtoReflect(), false) {
		return m
	}
	m = proto.CloneOf(m)
	findUnstorable(m.ProtoReflect(), true)
	return m
}

// findUnstorable passes over maps, which hold only what a caller set and was checked.
func findUnstorable(m protoreflect.Message, mend bool) (found bool) {
	visit := func(fd protoreflect.FieldDescriptor, value protoreflect.Value, set func(protoreflect.Value)) {
		switch {
		case fd.Message() != nil:
			found = findUnstorable(value.Message(), mend) || found
		case fd.Kind() == protoreflect.StringKind && (strings.Contains(value.String(), "\x00") || !utf8.ValidString(value.String())):
			if found = true; mend {
				set(protoreflect.ValueOfString(storable(value.String())))
			}
		}
	}
	for fd, value := range m.Range {
		switch {
		case fd.IsMap():
		case fd.IsList():
			for i := range value.List().Len() {
				visit(fd, value.List().Get(i), func(v protoreflect.Value) { value.List().Set(i, v) })
			}
		default:
			visit(fd, value, func(v protoreflect.Value) { m.Set(fd, v) })
		}
	}
	return found
}

// storableText mends the text arguments of every statement.
type storableText struct{ conn db.DBTX }

func (s storableText) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return s.conn.Exec(ctx, sql, storableArgs(args)...)
}

func (s storableText) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return s.conn.Query(ctx, sql, storableArgs(args)...)
}

func (s storableText) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return s.conn.QueryRow(ctx, sql, storableArgs(args)...)
}

func storableArgs(args []any) []any {
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			args[i] = storable(arg)
		case []string:
			mended := slices.Clone(arg)
			for j := range mended {
				mended[j] = storable(mended[j])
			}
			args[i] = mended
		}
	}
	return args
}
