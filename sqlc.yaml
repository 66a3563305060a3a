version: "2"
sql:
  - engine: postgresql
    schema: migrations
    queries: internal/store/queries
    gen:
      go:
        package: db
        out: internal/store/db
        sql_package: pgx/v5
        emit_pointers_for_null_types: true
        omit_unused_structs: true
        initialisms: [id, uid, gke]
        overrides:
          - {db_type: uuid, go_type: string}
          - {db_type: uuid, nullable: true, go_type: {type: string, pointer: true}}
          - {db_type: timestamptz, go_type: time.Time}
          - {db_type: timestamptz, nullable: true, go_type: {import: time, type: Time, pointer: true}}
          - {db_type: pg_catalog.interval, go_type: time.Duration}
          - {db_type: pg_catalog.interval, nullable: true, go_type: {import: time, type: Duration, pointer: true}}
          # Text, not bytes, so that it also works without prepared statements, as behind PgBouncer.
          - {db_type: jsonb, go_type: string}
