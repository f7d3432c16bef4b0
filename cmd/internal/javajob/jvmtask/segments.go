package jvmtask

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/tusk/tusk/cmd/internal/javajob/pipe"
	"github.com/tusk/tusk/internal/mapred/spill"
	"github.com/tusk/tusk/internal/mapred/task"
)

// A Java map leaves one segment for each reducer, in Hadoop's IFile format. Tusk's shuffle carries a segment as a run
// of package spill, without looking inside it. Each record's value is the segment's next chunkSize bytes, and its key
// is the length of the whole segment, as 8 bytes. A chunk fills a frame, so each frame holds one record, which the
// Java class FetchedSegment relies on.
const chunkSize = 256 << 10

// indexEntrySize is the size of a reducer's entry in Hadoop's index of a map's output: the segment's offset, its length
// when decompressed, and its length in the file, as 8 bytes each.
const indexEntrySize = 24

// storeMapOutput writes the attempt's map-output file, from Hadoop's file at path and the index beside it.
func storeMapOutput(a *task.Attempt, path string) error {
	index, err := os.ReadFile(path + ".index")
	if err != nil {
		return err
	}
	if len(index) < a.Settings.Reducers*indexEntrySize {
		return fmt.Errorf("the index of the map's output lacks some of the %d reducers", a.Settings.Reducers)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	chunk := make([]byte, chunkSize)
	return a.WriteMapOutput(func(reducer int, w *spill.Writer) error {
		entry := index[reducer*indexEntrySize:][:indexEntrySize]
		offset, length := int64(binary.BigEndian.Uint64(entry)), entry[16:]
		for left := int64(binary.BigEndian.Uint64(length)); left > 0; left -= chunkSize {
			value := chunk[:min(left, chunkSize)]
			if _, err := io.ReadFull(io.NewSectionReader(f, offset, left), value); err != nil {
				return fmt.Errorf("read the map's output: %w", err)
			}
			w.Add(length, value)
			a.Beat()
			offset += chunkSize
		}
		return nil
	})
}

// fetch fetches a reducer's segment from every map, and returns the file and offset of each.
func fetch(ctx context.Context, a *task.Attempt) (rows []pipe.Row, _ error) {
	runs, err := a.Fetch(ctx)
	for _, run := range runs {
		rows = append(rows, pipe.Row{run.Path, pipe.Int(run.Offset)})
	}
	return rows, err
}
