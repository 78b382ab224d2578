// Package backup reads and writes snapshot files.
//
// A file is a gzipped tar of meta.json, state.bin and SHA256SUMS, so that tar and
// sha256sum can check one, and so can Nomad's command line when it saves one.
package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
	"github.com/drover-project/drover/internal/version"
)

const (
	metaName, stateName, sumsName = "meta.json", "state.bin", "SHA256SUMS"

	maxTextBytes  = 64 << 10 // of the two small files
	maxStateBytes = 16 << 30
)

// Meta describes a snapshot.
type Meta struct {
	Version   int    // of this layout
	Drover    string // the release that wrote it
	ClusterID model.ClusterID
	Region    string
	Index     uint64
	Size      int64 // of the state
	Taken     time.Time
}

// Write streams a snapshot. It holds no lock, since a root never changes.
func Write(to io.Writer, root *state.Root, region string, now time.Time) error {
	meta := Meta{Version: 1, Drover: version.Drover, ClusterID: state.Cluster.Get(root).ID, Region: region, Index: root.Revision(), Taken: now.UTC()}
	// A tar gives each file's size first, so the state is encoded twice rather than held.
	if err := root.WriteSnapshot((*counter)(&meta.Size)); err != nil {
		return err
	}
	metaText, err := json.Marshal(meta)
	if err != nil {
		return err
	}
	zip, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
	files := tar.NewWriter(zip)
	var sums bytes.Buffer
	add := func(name string, size int64, write func(io.Writer) error) error {
		if err := files.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size, ModTime: now}); err != nil {
			return err
		}
		sum := sha256.New()
		err := write(io.MultiWriter(files, sum))
		fmt.Fprintf(&sums, "%x  %s\n", sum.Sum(nil), name)
		return err
	}
	addText := func(name string, text []byte) error {
		return add(name, int64(len(text)), func(w io.Writer) error { _, err := w.Write(text); return err })
	}
	if err = addText(metaName, metaText); err == nil {
		err = add(stateName, meta.Size, root.WriteSnapshot)
	}
	if err != nil {
		return err
	}
	return errors.Join(addText(sumsName, sums.Bytes()), files.Close(), zip.Close())
}

type counter int64

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

var errFromNomad = errors.New("the snapshot was not taken by Drover, which cannot read Nomad's: copy from a running Nomad with `drover import` instead")

// Read returns the state in a snapshot, if all of the file is sound.
func Read(from io.Reader) (meta Meta, root *state.Root, err error) {
	var decodeErr error
	meta, err = read(from, func(content io.Reader) { root, decodeErr = decode(content) })
	if err == nil {
		err = decodeErr
	}
	return meta, root, err
}

// Verify checks a snapshot's sums, without the memory that its state would take.
func Verify(from io.Reader) (Meta, error) { return read(from, func(io.Reader) {}) }

// decode meets the state before its sum has been checked, so any bytes at all.
func decode(content io.Reader) (root *state.Root, err error) {
	if root, err = state.ReadSnapshot(content); err == nil && state.Cluster.Get(root) == nil {
		err = errors.New("the snapshot holds no cluster")
	}
	return root, err
}

func read(from io.Reader, useState func(io.Reader)) (meta Meta, err error) {
	defer func() {
		if err != nil && !errors.Is(err, errFromNomad) {
			err = fmt.Errorf("the snapshot is damaged, cut short or no snapshot at all: %w", err)
		}
	}()
	zip, err := gzip.NewReader(from)
	if err != nil {
		return meta, err
	}
	files := tar.NewReader(zip)
	var sums, metaText, statedSums bytes.Buffer
	next := func(name string, limit int64, use func(io.Reader)) error {
		if header, err := files.Next(); err != nil {
			return fmt.Errorf("looking for %s: %w", name, err)
		} else if header.Name != name || header.Size > limit {
			return fmt.Errorf("it has %.50q, of %d bytes, where %s should be", header.Name, header.Size, name)
		}
		sum := sha256.New()
		use(io.TeeReader(files, sum))
		_, err := io.Copy(sum, files) // the rest, or the error that use has met
		if name != sumsName {
			fmt.Fprintf(&sums, "%x  %s\n", sum.Sum(nil), name)
		}
		return err
	}
	into := func(buffer *bytes.Buffer) func(io.Reader) { return func(r io.Reader) { _, _ = buffer.ReadFrom(r) } }
	if err := next(metaName, maxTextBytes, into(&metaText)); err != nil {
		return meta, err
	} else if err := json.Unmarshal(metaText.Bytes(), &meta); err != nil {
		return meta, err
	} else if meta.Drover == "" {
		return meta, errFromNomad
	}
	if err = next(stateName, maxStateBytes, useState); err == nil {
		err = next(sumsName, maxTextBytes, into(&statedSums))
	}
	if err != nil {
		return meta, err
	} else if sums.String() != statedSums.String() {
		return meta, errors.New("its contents do not match its checksums")
	}
	_, err = io.Copy(io.Discard, io.LimitReader(zip, maxTextBytes)) // gzip's own check comes last
	return meta, err
}
