package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/slipway/slipway/internal/server"
	"github.com/slipway/slipway/migrations"
)

const databaseTimeout = 15 * time.Second

// database is what PostgreSQL says of itself and of our user.
type database struct {
	Name, User string
	ReadOnly   bool
	// Versioned is whether any migration has been tried.
	Versioned bool
	// MayCreate is whether the user may make tables.
	MayCreate bool
	// The state of btree_gist.
	Installed, Available, MayInstall bool
}

const describeDatabase = `SELECT current_database()::text, current_user::text,
	current_setting('transaction_read_only')::bool,
	to_regclass('goose_db_version') IS NOT NULL,
	coalesce(has_schema_privilege(current_schema(), 'CREATE'), false),
	EXISTS (SELECT FROM pg_extension WHERE extname = 'btree_gist'),
	EXISTS (SELECT FROM pg_available_extensions WHERE name = 'btree_gist'),
	has_database_privilege(current_database(), 'CREATE')`

func checkDatabase(ctx context.Context, c server.Config, report func(Finding)) {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	db, err := readDatabase(ctx, c.DatabaseURL)
	if err != nil {
		report(Finding{Verdict: Missing, Subject: "a database that answers", Details: []string{oneLine(err), "check --database-url, and that PostgreSQL runs"}})
		return
	}
	if db.ReadOnly {
		report(Finding{Verdict: Missing, Subject: "a database that takes writes", Details: []string{db.Name + " is read-only; give the primary's address in --database-url"}})
	} else {
		report(Finding{Verdict: OK, Subject: fmt.Sprintf("the database %s, as %s", db.Name, db.User)})
	}
	report(db.checkSchema(ctx, c))
	report(db.checkExtension())
}

func readDatabase(ctx context.Context, url string) (database, error) {
	if url == "" {
		return database{}, errors.New("none was named")
	}
	config, err := pgxpool.ParseConfig(url) // unlike pgx's own, it knows pool_max_conns
	if err != nil {
		return database{}, err
	}
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec // works with a pooler or without
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return database{}, err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, describeDatabase) // the rows carry its error
	return pgx.CollectOneRow(rows, pgx.RowToStructByPos[database])
}

func (db database) checkSchema(ctx context.Context, c server.Config) Finding {
	const subject, migrate = "the current schema", "server migrate"
	err := migrations.ErrOutOfDate
	if db.Versioned { // otherwise Check would create the table of versions
		err = migrations.Check(ctx, c.DatabaseURL)
	}
	switch {
	case err == nil:
		return Finding{Verdict: OK, Subject: subject}
	case !errors.Is(err, migrations.ErrOutOfDate):
		return Finding{Unknown, subject, []string{oneLine(err)}, nil}
	case !db.MayCreate:
		giveAway := fmt.Sprintf("ALTER DATABASE %s OWNER TO %s", pgx.Identifier{db.Name}.Sanitize(), pgx.Identifier{db.User}.Sanitize())
		return Finding{Missing, subject, []string{db.User + " may not create tables; run the first command as an administrator"}, []string{db.psql(giveAway), migrate}}
	case c.NoMigrate:
		return Finding{Missing, subject, []string{"the database lacks a migration, and --no-migrate is set"}, []string{migrate}}
	default:
		return Finding{Warning, subject, []string{"the database lacks a migration, which `serve` applies as it starts"}, []string{migrate}}
	}
}

func (db database) checkExtension() Finding {
	const subject = "the extension btree_gist"
	install := []string{db.psql("CREATE EXTENSION btree_gist")}
	switch {
	case db.Installed:
		return Finding{Verdict: OK, Subject: subject}
	case !db.Available:
		return Finding{Missing, subject, []string{"this PostgreSQL lacks it; install its contrib package, then run this as an administrator"}, install}
	case !db.MayInstall:
		return Finding{Missing, subject, []string{db.User + " may not install it; run this as an administrator"}, install}
	default:
		return Finding{Warning, subject, []string{"the first migration installs it; if a managed database refuses that, run this as an administrator"}, install}
	}
}

// psql returns the shell command that runs a statement in the database.
func (db database) psql(statement string) string {
	quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
	return "psql --dbname " + quote(db.Name) + " --command " + quote(statement)
}
