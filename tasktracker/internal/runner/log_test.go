package runner

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/tusk/tusk/internal/mapred/jobid"
)

func TestAFloodedLogKeepsItsEnd(t *testing.T) {
	host, id := Host{Dir: t.TempDir()}, jobid.Attempt{Task: jobid.Task{Job: "job_1_0001", Kind: jobid.Map}}
	log := &taskLog{dir: host.attemptDir(id)}
	if err := os.MkdirAll(log.dir, 0o700); err != nil {
		t.Fatal(err)
	}
	defer log.close()
	var all []byte
	for i := 0; len(all) < 3*segmentSize+1000; i++ {
		all = fmt.Appendln(all, "line", i)
	}
	for piece := range slices.Chunk(all, 10_007) {
		_, _ = log.Write(piece)
	}

	if end := log.tail(); len(end.GetData()) != tailSize || !bytes.Equal(end.GetData(), all[end.GetOffset():]) {
		t.Errorf("the end is %d bytes at %d, of %d", len(end.GetData()), end.GetOffset(), len(all))
	}
	var read []byte
	for offset := int64(0); ; {
		chunk, err := host.ReadLog(id, offset)
		if err != nil {
			t.Fatal(err)
		}
		if len(chunk.GetData()) == 0 {
			break
		}
		read, offset = append(read, chunk.GetData()...), chunk.GetOffset()+int64(len(chunk.GetData()))
	}
	if !bytes.Equal(read, all[2*segmentSize:]) {
		t.Errorf("the files hold %d bytes that are not the last two segments", len(read))
	}
}

func TestALogCanBeReadDuringAFlood(t *testing.T) {
	host, id := Host{Dir: t.TempDir()}, jobid.Attempt{Task: jobid.Task{Job: "job_1_0001", Kind: jobid.Map}}
	log := &taskLog{dir: host.attemptDir(id)}
	if err := os.MkdirAll(log.dir, 0o700); err != nil {
		t.Fatal(err)
	}
	defer log.close()
	flooding, over := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for flooding.Err() == nil {
				if _, err := host.ReadLog(id, 0); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for n := range int64(2000) {
		log.size = n * segmentSize // as if the segments before had been filled
		_, _ = log.Write([]byte("x"))
	}
	over()
	readers.Wait()
}
