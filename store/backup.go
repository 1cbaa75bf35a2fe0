package store

import (
	"compress/gzip"
	"context"
	"database/sql"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tierbound/tierbound/migrations"
)

// A backup is gzipped JSON lines: a [Manifest], and then for each table its name
// and columns, and an array for each row. The manifest's counts and gzip's
// checksum show any damage.
const backupFormat = "tierbound-backup/1"

// movedPrefix marks the tables of a SQLite database that has been moved.
const movedPrefix = "moved_"

// A Manifest says what a backup holds.
type Manifest struct {
	Format   string `json:"format"`
	Schema   int64  `json:"schema"`
	Registry string `json:"registry"`
	LogSize  int64  `json:"log_size"`
	// Rows is by table.
	Rows map[string]int64 `json:"rows"`
}

type tableHeader struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
}

// Progress is told how many rows are done, out of how many.
type Progress func(done, total int64)

// counter returns what to call after each row.
func (m Manifest) counter(progress Progress) func() {
	var done, total int64
	for _, rows := range m.Rows {
		total += rows
	}
	return func() {
		done++
		progress(done, total)
	}
}

// Backup writes every table as of one moment, in a form that suits both kinds of
// database. Servers may run meanwhile.
func (s *Store) Backup(ctx context.Context, w io.Writer, progress Progress) (manifest Manifest, err error) {
	if manifest.Schema, err = s.schema(ctx); err != nil {
		return manifest, err
	}
	options := &sql.TxOptions{ReadOnly: true}
	if s.postgres {
		options.Isolation = sql.LevelRepeatableRead
	}
	err = s.transactAtLength(ctx, s.reader, options, func(tx *sql.Tx) error { return dump(ctx, tx, &manifest, w, progress) })
	return manifest, err
}

func (s *Store) schema(ctx context.Context) (int64, error) {
	provider, err := s.migrations()
	if err != nil {
		return 0, err
	}
	current, latest, err := provider.GetVersions(ctx)
	if err == nil && current > latest {
		return 0, fmt.Errorf("the database has schema version %d and this program knows only %d: upgrade the program", current, latest)
	}
	return current, err
}

func dump(ctx context.Context, tx *sql.Tx, manifest *Manifest, w io.Writer, progress Progress) error {
	manifest.Format, manifest.Rows = backupFormat, map[string]int64{}
	if err := tx.QueryRowContext(ctx, `SELECT registry, size FROM head`).Scan(&manifest.Registry, &manifest.LogSize); err != nil {
		return err
	}
	tables := migrations.Tables(manifest.Schema)
	for _, table := range tables {
		var rows int64
		if err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM `+table).Scan(&rows); err != nil {
			return err
		}
		manifest.Rows[table] = rows
	}
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	out, count := jsontext.NewEncoder(zipped), manifest.counter(progress)
	if err := json.MarshalEncode(out, manifest, json.Deterministic(true)); err != nil {
		return err
	}
	for _, table := range tables {
		if err := dumpTable(ctx, tx, table, out, count); err != nil {
			return fmt.Errorf("copying the table %s: %w", table, err)
		}
	}
	return zipped.Close()
}

func dumpTable(ctx context.Context, tx *sql.Tx, table string, out *jsontext.Encoder, count func()) error {
	rows, err := tx.QueryContext(ctx, `SELECT * FROM `+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	header, row := tableHeader{Table: table}, make([]any, len(columns))
	for i, column := range columns {
		header.Columns, row[i] = append(header.Columns, column.Name()), newCell(column)
	}
	if err := json.MarshalEncode(out, header); err != nil {
		return err
	}
	for rows.Next() {
		if err := errors.Join(rows.Scan(row...), json.MarshalEncode(out, row)); err != nil {
			return err
		}
		count()
	}
	return rows.Err()
}

// newCell returns a pointer to a value of one of the schema's three types.
func newCell(column *sql.ColumnType) any {
	switch strings.ToUpper(column.DatabaseTypeName()) {
	case "BYTEA":
		return new([]byte)
	case "TEXT":
		return new(string)
	}
	return new(int64)
}

// MoveTo copies a SQLite database into an empty one, and then retires it. No
// write can come between the two, and a server that is still running on it fails
// from then on. The data stays in the file under other table names.
func (s *Store) MoveTo(ctx context.Context, dsn string, progress Progress) (manifest Manifest, err error) {
	if s.postgres {
		return manifest, errors.New("the registry is on Postgres already: to change servers, use replication, or backup and restore")
	}
	if manifest.Schema, err = s.schema(ctx); err != nil {
		return manifest, err
	}
	head, err := s.Head(ctx)
	if err != nil {
		return manifest, err
	}
	err = s.transactAtLength(ctx, s.writer, nil, func(tx *sql.Tx) error {
		r, w := io.Pipe()
		dumped := make(chan struct{})
		go func() {
			defer close(dumped)
			w.CloseWithError(dump(ctx, tx, &manifest, w, func(_, _ int64) {}))
		}()
		_, err := Restore(ctx, dsn, head.Registry, r, progress)
		r.Close()
		<-dumped
		for _, table := range migrations.Tables(manifest.Schema) {
			if err == nil {
				_, err = tx.ExecContext(ctx, `ALTER TABLE `+table+` RENAME TO `+movedPrefix+table)
			}
		}
		return err
	})
	return manifest, err
}
