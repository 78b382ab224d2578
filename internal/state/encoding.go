package state

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/codec"
)

// Format is the version of the stored forms in this file and of the records in
// them. It only rises, and data of a higher one is refused.
const Format = 1

// CheckFormat refuses data that a later release wrote.
func CheckFormat(what string, format int) error {
	if format > Format {
		return fmt.Errorf("%s has format %d and this Drover reads up to %d: run the newer release that wrote it", what, format, Format)
	}
	return nil
}

// A stored transaction is a txHeader, then a list of ops for each table that it names.
type txHeader struct {
	_      struct{} `cbor:",toarray"`
	Kind   Kind
	Time   int64
	Tables []uint8
}

// op puts a row, or else deletes the one with the key.
type op[K, R any] struct {
	Row *R `cbor:"1,keyasint,omitempty"`
	Key *K `cbor:"2,keyasint,omitempty"`
}

// Encode appends the stored form of an ended transaction.
func (tx *Tx) Encode(out *bytes.Buffer) error {
	header := txHeader{Kind: tx.Kind, Time: tx.Now.UnixNano()}
	for _, changed := range tx.changes {
		header.Tables = append(header.Tables, changed.table)
	}
	err := codec.Append(out, &header)
	for _, id := range header.Tables {
		err = errors.Join(err, tables[id].encodeChanges(tx, out))
	}
	return err
}

// Stored is a transaction that has been decoded. That needs no root, so it can be done ahead.
type Stored struct {
	header  txHeader
	changes []func(*Tx) // one for each table
}

// Decode reads consecutive transactions.
func Decode(data []byte) (txs []Stored, err error) {
	for len(data) > 0 {
		var tx Stored
		if data, err = codec.Next(data, &tx.header); err != nil {
			return nil, err
		}
		tx.changes = make([]func(*Tx), len(tx.header.Tables))
		for i, id := range tx.header.Tables {
			table, err := tableWithID(id)
			if err == nil {
				tx.changes[i], data, err = table.decodeChanges(data)
			}
			if err != nil {
				return nil, err
			}
		}
		txs = append(txs, tx)
	}
	return txs, nil
}

// Apply repeats a transaction. It only puts and deletes rows, so every replica gets the same root.
func (r *Root) Apply(stored Stored) *Tx {
	tx := r.begin(stored.header.Kind, time.Unix(0, stored.header.Time))
	for _, change := range stored.changes {
		change(tx)
	}
	return tx
}

func tableWithID(id uint8) (anyTable, error) {
	if id >= maxTables || tables[id] == nil {
		return nil, fmt.Errorf("there is no table %d", id)
	}
	return tables[id], nil
}

func (t *Table[K, R]) encodeChanges(tx *Tx, out *bytes.Buffer) error {
	changes := t.Changes(tx)
	ops := make([]op[K, R], len(changes))
	for i, change := range changes {
		if ops[i].Row = change.New; change.New == nil {
			ops[i].Key = new(t.key(change.Old))
		}
	}
	return codec.Append(out, ops)
}

func (t *Table[K, R]) decodeChanges(data []byte) (apply func(*Tx), rest []byte, err error) {
	var ops []op[K, R]
	rest, err = codec.Next(data, &ops)
	return func(tx *Tx) {
		for _, op := range ops {
			if op.Row != nil {
				t.record(tx, t.store(tx, op.Row), op.Row)
			} else if op.Key != nil {
				t.Delete(tx, *op.Key)
			}
		}
	}, rest, err
}

// A snapshot is a snapshotHeader, then chunks of rows, then a chunk of table zero.
type snapshotHeader struct {
	Format   int
	Revision uint64
}

type snapshotChunk[Rows any] struct {
	_     struct{} `cbor:",toarray"`
	Table uint8
	Rows  Rows
}

const rowsPerChunk, chunksAhead = 256, 16

// WriteSnapshot streams the whole state.
func (r *Root) WriteSnapshot(w io.Writer) error {
	var buffer bytes.Buffer
	write := func(value any) error {
		buffer.Reset()
		err := codec.Append(&buffer, value)
		if err == nil {
			_, err = w.Write(buffer.Bytes())
		}
		return err
	}
	if err := write(snapshotHeader{Format, r.revision}); err != nil {
		return err
	}
	for _, table := range tables {
		if table == nil {
			continue
		}
		if err := table.encodeRows(r, write); err != nil {
			return err
		}
	}
	return write(snapshotChunk[[]int]{})
}

// ReadSnapshot is the inverse of WriteSnapshot.
func ReadSnapshot(r io.Reader) (*Root, error) {
	decoder := codec.NewDecoder(r)
	var header snapshotHeader
	if err := decoder.Decode(&header); err != nil {
		return nil, fmt.Errorf("reading the snapshot's header: %w", err)
	}
	if err := CheckFormat("the snapshot", header.Format); err != nil {
		return nil, err
	}
	tx := &Tx{Root: Empty()}
	tx.revision = header.Revision
	// Decoding is most of the work, so the chunks ahead are decoded on other processors.
	var ahead []func() (func(*Tx) error, error)
	for ended := false; !ended || len(ahead) > 0; {
		if !ended && len(ahead) < chunksAhead {
			var chunk snapshotChunk[codec.Raw]
			if err := decoder.Decode(&chunk); err != nil {
				return nil, fmt.Errorf("the snapshot is damaged or cut short: %w", err)
			} else if ended = chunk.Table == 0; !ended {
				ahead = append(ahead, decodeSoon(chunk))
			}
			continue
		}
		load, err := ahead[0]()
		if ahead = ahead[1:]; err == nil {
			err = load(tx)
		}
		if err != nil {
			return nil, fmt.Errorf("the snapshot is damaged: %w", err)
		}
	}
	return tx.Root, nil
}

// decodeSoon starts on a chunk, and returns what waits for the result.
func decodeSoon(chunk snapshotChunk[codec.Raw]) func() (load func(*Tx) error, _ error) {
	decode := sync.OnceValues(func() (func(*Tx) error, error) {
		table, err := tableWithID(chunk.Table)
		if err != nil {
			return nil, err
		}
		return table.decodeRows(chunk.Rows)
	})
	go decode() //nolint:errcheck // the caller gets the same result
	return decode
}

func (t *Table[K, R]) encodeRows(r *Root, write func(any) error) error {
	chunk, left := snapshotChunk[[]*R]{Table: t.id}, t.Len(r)
	for row := range t.All(r) {
		chunk.Rows, left = append(chunk.Rows, row), left-1
		if len(chunk.Rows) == rowsPerChunk || left == 0 {
			if err := write(&chunk); err != nil {
				return err
			}
			chunk.Rows = chunk.Rows[:0]
		}
	}
	return nil
}

func (t *Table[K, R]) decodeRows(data []byte) (load func(*Tx) error, _ error) {
	var rows []*R
	err := codec.Unmarshal(data, &rows)
	return func(tx *Tx) error { return t.loadRows(tx, rows) }, err
}

func (t *Table[K, R]) loadRows(tx *Tx, rows []*R) (err error) {
	// A key's function takes for granted what every row that we wrote has.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a row of table %d makes no sense: %v", t.id, cause)
		}
	}()
	for _, row := range rows {
		if row == nil {
			return errors.New("a row is empty")
		}
		t.store(tx, row)
	}
	return nil
}
