package pgtest_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/slipway/slipway/tools/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func execute(ctx context.Context, url, statement string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

func TestDatabasesAreMigratedAndApart(t *testing.T) {
	migrate := func(ctx context.Context, url string) error {
		return execute(ctx, url, "CREATE TABLE once (id int PRIMARY KEY)")
	}
	for range 2 {
		if err := execute(t.Context(), pgtest.New(t, migrate), "INSERT INTO once VALUES (1)"); err != nil {
			t.Error(err)
		}
	}
	if err := migrate(t.Context(), pgtest.New(t, nil)); err != nil {
		t.Errorf("a database without a migration is not empty: %v", err)
	}
}
