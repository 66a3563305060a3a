//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/grpc"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/change"
	"github.com/slipway/slipway/internal/service"
	"github.com/slipway/slipway/internal/service/auth"
	"github.com/slipway/slipway/internal/store"
)

// A recorder keeps the statements that it sees.
type recorder struct{ statements []pgx.TraceQueryStartData }

func (r *recorder) TraceQueryStart(ctx context.Context, _ *pgx.Conn, statement pgx.TraceQueryStartData) context.Context {
	r.statements = append(r.statements, statement)
	return ctx
}

func (r *recorder) TraceBatchQuery(_ context.Context, _ *pgx.Conn, statement pgx.TraceBatchQueryData) {
	r.statements = append(r.statements, pgx.TraceQueryStartData{SQL: statement.SQL, Args: statement.Args})
}

func (*recorder) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return ctx
}

func (*recorder) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
func (*recorder) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData) {}

var (
	placeholder = regexp.MustCompile(`\$\d+`)
	comment     = regexp.MustCompile(`--.*`)
	identity    = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|projects/bench-0/locations/europe-west1/clusters/c0`)
)

// recordCreate runs one create through the service's own code, and returns its
// statements as a pgbench script, so that the baseline cannot fall out of step.
func (r *rig) recordCreate(ctx context.Context) (string, error) {
	var seen recorder
	db, err := store.Open(ctx, r.databaseURL, store.Options{Tracer: &seen})
	if err != nil {
		return "", err
	}
	defer db.Close()
	open := service.Config{Authenticator: auth.New(nil, nil), Rules: &admission.Config{}}
	api := &service.Service{Door: change.NewDoor(db, nil), Log: slog.Default(), Config: func() service.Config { return open }, AllowAnonymous: true}
	request, info := createRequest(0), &grpc.UnaryServerInfo{FullMethod: slipwayv1.ClusterService_CreateCluster_FullMethodName}
	if _, err := api.Intercept(ctx, request, info, func(ctx context.Context, _ any) (any, error) { return api.CreateCluster(ctx, request) }); err != nil {
		return "", err
	}

	script := []string{`\set n random(1, 1000000000000000)`}
	for _, statement := range seen.statements {
		// River notifies at most once in a cooldown, not once for each job.
		if strings.Contains(statement.SQL, "pg_notify") {
			continue
		}
		described, err := r.db.Prepare(ctx, statement.SQL, statement.SQL)
		if err != nil {
			return "", err
		}
		sql := placeholder.ReplaceAllStringFunc(comment.ReplaceAllString(statement.SQL, ""), func(parameter string) string {
			i, _ := strconv.Atoi(parameter[1:])
			value, bad := r.expression(described.ParamOIDs[i-1], statement.Args[i-1])
			err = errors.Join(err, bad)
			return value
		})
		if err != nil {
			return "", err
		}
		script = append(script, sql+";")
	}
	return strings.Join(script, "\n"), nil
}

// expression returns SQL for an argument. What must be unique varies with :n.
func (r *rig) expression(oid uint32, argument any) (string, error) {
	text, err := r.db.TypeMap().Encode(oid, pgtype.TextFormatCode, argument, []byte{})
	kind, known := r.db.TypeMap().TypeForOID(oid)
	switch {
	case err != nil || !known:
		return "", fmt.Errorf("write %T as type %d: %w", argument, oid, err)
	case text == nil:
		return "NULL::" + kind.Name, nil
	case oid == pgtype.ByteaArrayOID: // the job's unique key
		return "ARRAY[sha256(:n::text::bytea)]", nil
	}
	quote := func(s string) string { // pgbench would take a colon for a variable
		return "U&'" + strings.NewReplacer(`\`, `\\`, "'", "''", ":", `\003A`).Replace(s) + "'"
	}
	literal := quote(string(text))
	if id := identity.Find(text); id != nil {
		fresh := fmt.Sprintf("md5(:n::text || '%s')::uuid::text", id)
		literal = fmt.Sprintf("replace(%s, '%s', %s)", literal, id, fresh)
	}
	return literal + "::" + kind.Name, nil
}
