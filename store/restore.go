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
	"slices"
	"strings"

	"github.com/tierbound/tierbound/migrations"
)

// restoreBatch is how many rows one statement inserts.
const restoreBatch = 64

// Restore loads a backup of the named registry into a database that holds no
// log, all or nothing, and brings its schema up to date.
func Restore(ctx context.Context, dsn, registry string, backup io.Reader, progress Progress) (Manifest, error) {
	manifest, in, err := readManifest(backup)
	if err != nil {
		return manifest, err
	}
	if manifest.Registry != registry {
		return manifest, fmt.Errorf("the backup is that of %.80q, not of %s", manifest.Registry, registry)
	}
	s, err := connectEmpty(ctx, dsn)
	if err != nil {
		return manifest, err
	}
	defer s.Close()
	if err := s.migrate(ctx, manifest.Schema); err != nil {
		return manifest, err
	}
	count := manifest.counter(progress)
	err = s.transactAtLength(ctx, s.writer, nil, func(tx *sql.Tx) error {
		for _, table := range migrations.Tables(manifest.Schema) {
			if err := loadTable(ctx, tx, table, manifest.Rows[table], in, count); err != nil {
				return fmt.Errorf("restoring the table %s: %w", table, err)
			}
		}
		// Reaching the end is what checks gzip's checksum.
		if _, err := in.ReadToken(); err != io.EOF { // a wrapped EOF is a truncation
			return damaged(err)
		}
		return nil
	})
	if err != nil {
		return manifest, err
	}
	return manifest, s.migrate(ctx, latestSchema)
}

func readManifest(backup io.Reader) (manifest Manifest, in *jsontext.Decoder, err error) {
	unzipped, err := gzip.NewReader(backup)
	if err == nil {
		in = jsontext.NewDecoder(unzipped)
		err = json.UnmarshalDecode(in, &manifest)
	}
	if err == nil && (manifest.Format != backupFormat || manifest.Schema < 1) {
		err = fmt.Errorf("its format is %.40q", manifest.Format)
	}
	if err != nil {
		return manifest, nil, fmt.Errorf("this is not a file that tierbound backup wrote: %w", err)
	}
	return manifest, in, nil
}

func damaged(cause error) error {
	if cause == nil {
		cause = errors.New("it does not match its manifest")
	}
	return fmt.Errorf("the backup is damaged or cut short, and nothing was restored: %w", cause)
}

func loadTable(ctx context.Context, tx *sql.Tx, table string, rows int64, in *jsontext.Decoder, count func()) error {
	var header tableHeader
	if err := json.UnmarshalDecode(in, &header); err != nil || header.Table != table || len(header.Columns) == 0 {
		return damaged(err)
	}
	columns, err := findColumns(ctx, tx, table, header.Columns)
	if err != nil {
		return err
	}
	insert := `INSERT INTO ` + table + ` (` + strings.Join(header.Columns, ", ") + `) VALUES %s`
	for ; rows > 0; rows -= restoreBatch {
		var args []any
		for range min(rows, restoreBatch) {
			if args, err = appendRow(args, in, columns); err != nil {
				return damaged(err)
			}
			count()
		}
		if _, err := tx.ExecContext(ctx, withTuples(insert, len(args), len(columns)), args...); err != nil {
			return err
		}
	}
	return nil
}

// findColumns also keeps any name but the table's own from reaching SQL.
func findColumns(ctx context.Context, tx *sql.Tx, table string, names []string) ([]*sql.ColumnType, error) {
	rows, err := tx.QueryContext(ctx, `SELECT * FROM `+table+` LIMIT 0`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	columns := make([]*sql.ColumnType, len(names))
	for i, name := range names {
		at := slices.IndexFunc(all, func(column *sql.ColumnType) bool { return column.Name() == name })
		if at < 0 {
			return nil, damaged(fmt.Errorf("there is no column %.40q", name))
		}
		columns[i] = all[at]
	}
	return columns, rows.Err()
}

func appendRow(args []any, in *jsontext.Decoder, columns []*sql.ColumnType) ([]any, error) {
	var row []jsontext.Value
	if err := json.UnmarshalDecode(in, &row); err != nil {
		return nil, err
	}
	if len(row) != len(columns) {
		return nil, fmt.Errorf("a row has %d values for %d columns", len(row), len(columns))
	}
	for i, column := range columns {
		cell := newCell(column)
		if err := json.Unmarshal(row[i], cell); err != nil {
			return nil, err
		}
		args = append(args, cell)
	}
	return args, nil
}
