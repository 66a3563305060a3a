package e2e

import "github.com/jackc/pgx/v5"

func (w *world) connect() *pgx.Conn {
	w.Helper()
	conn, err := pgx.Connect(w.Context(), w.config.DatabaseURL)
	w.must(err)
	return conn
}

func (w *world) exec(statement string) {
	w.Helper()
	conn := w.connect()
	defer conn.Close(w.Context())
	_, err := conn.Exec(w.Context(), statement)
	w.must(err)
}

// lock runs a statement in a transaction, which stays open until unlock.
func (w *world) lock(statement string) (unlock func()) {
	w.Helper()
	conn := w.connect()
	_, err := conn.Exec(w.Context(), "BEGIN; "+statement)
	w.must(err)
	return func() { _ = conn.Close(w.Context()) }
}

// postponeFirstSweeps makes a new project's sweep due in an hour, not at once, when it would
// race with what a test changes in GKE. A shorter interval still takes effect at once.
func (w *world) postponeFirstSweeps() {
	w.Helper()
	w.exec(`ALTER TABLE projects ALTER sweep_due_time SET DEFAULT now() + interval '1 hour'`)
}

// queryText runs a query that returns one text.
func (w *world) queryText(query string, args ...any) (text string) {
	w.Helper()
	conn := w.connect()
	defer conn.Close(w.Context())
	w.must(conn.QueryRow(w.Context(), query, args...).Scan(&text))
	return text
}

// rowsOf returns a digest of each column of a cluster's row and of its
// operations' rows. It leaves out the two columns that only ask for a pass.
func (w *world) rowsOf(id string) map[string]string {
	w.Helper()
	conn := w.connect()
	defer conn.Close(w.Context())
	rows, err := conn.Query(w.Context(), `
		SELECT 'clusters.' || key, md5(value::text) FROM clusters c, jsonb_each(to_jsonb(c) - 'wake' - 'due_time') WHERE c.name = $1
		UNION ALL
		SELECT 'operations.' || key || ' of ' || o.id, md5(value::text) FROM operations o, jsonb_each(to_jsonb(o)) WHERE o.cluster_name = $1`, named(id))
	w.must(err)
	var column, digest string
	digests := map[string]string{}
	_, err = pgx.ForEachRow(rows, []any{&column, &digest}, func() error {
		digests[column] = digest
		return nil
	})
	w.must(err)
	return digests
}

// wantRows checks that the columns that rowsOf returned earlier are as they were.
func (w *world) wantRows(id string, before map[string]string) {
	w.Helper()
	now := w.rowsOf(id)
	for column, digest := range before {
		if now[column] != digest {
			w.Errorf("%s was changed", column)
		}
	}
}

func (w *world) updateRows(table, change string) {
	w.Helper()
	w.exec("UPDATE " + table + " " + change)
}
