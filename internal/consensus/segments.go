package consensus

import (
	"bytes"
	"errors"
	"io/fs"
	"time"

	"github.com/hashicorp/go-hclog"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"
)

// openSegments opens the files of the log, which are of the given size.
func openSegments(dir string, files types.VFS, size int, logger hclog.Logger) (log *wal.WAL, err error) {
	meta, filer := new(metadb.BoltMetaDB), segment.NewFiler(dir, &segmentFiles{VFS: files})
	if err = finishRotation(dir, meta, filer); err == nil {
		log, err = wal.Open(dir, wal.WithLogger(logger), wal.WithMetaStore(meta), wal.WithSegmentSize(size), wal.WithSegmentFiler(filer))
	}
	if err != nil {
		return nil, errors.Join(err, meta.Close())
	}
	return log, nil
}

// finishRotation mends what a crash leaves between the two steps that end a file of the log: an
// index is written to the file, and then the list of files is changed. raft-wal would take such
// a file for the one to append to, and refuse every entry for good.
//
// The index may be of a write that was torn, so the file's entries are copied to a new one.
func finishRotation(dir string, meta types.MetaStore, filer types.SegmentFiler) error {
	list, err := meta.Load(dir)
	if err != nil || len(list.Segments) == 0 {
		return err
	}
	last := &list.Segments[len(list.Segments)-1]
	entries, sealed, err := entriesIfSealed(filer, *last)
	if err != nil || !sealed {
		return err
	}
	last.ID, list.NextSegmentID = list.NextSegmentID, list.NextSegmentID+1
	// Opening the log makes the last file of the list if it is missing, and deletes those not listed.
	if len(entries) > 0 {
		if last.IndexStart, err = writeSealed(filer, *last, entries); err != nil {
			return err
		}
		last.SealTime, last.MaxIndex = time.Now(), entries[len(entries)-1].Index
		list.Segments = append(list.Segments, types.SegmentInfo{
			ID: list.NextSegmentID, BaseIndex: last.MaxIndex + 1, MinIndex: last.MaxIndex + 1,
			Codec: last.Codec, SizeLimit: last.SizeLimit, CreateTime: time.Now(),
		})
		list.NextSegmentID++
	}
	return meta.CommitState(list)
}

func entriesIfSealed(filer types.SegmentFiler, info types.SegmentInfo) (entries []types.LogEntry, sealed bool, _ error) {
	info.MinIndex = info.BaseIndex // a file has no gap at its start, even where entries are deleted
	file, err := filer.RecoverTail(info)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	defer file.Close()
	if sealed, _, err = file.Sealed(); err != nil || !sealed {
		return nil, false, err
	}
	for index := info.BaseIndex; index <= file.LastIndex(); index++ {
		entry, err := file.GetLog(index)
		if err != nil {
			return nil, false, err
		}
		entries = append(entries, types.LogEntry{Index: index, Data: bytes.Clone(entry.Bs)})
		_ = entry.Close() // it only hands back a buffer
	}
	return entries, true, nil
}

func writeSealed(filer types.SegmentFiler, info types.SegmentInfo, entries []types.LogEntry) (indexStart uint64, _ error) {
	// An earlier try may have been cut short too.
	if err := filer.Delete(info.BaseIndex, info.ID); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	file, err := filer.Create(info)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if err := file.Append(entries); err != nil {
		return 0, err
	}
	return file.ForceSeal()
}
