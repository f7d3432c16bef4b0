package clientprotocol

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

type answer = fspb.InspectPipelineResponse_Answer

func holding(state fspb.ReplicaState, stamp uint64, length, synced int64) *answer {
	return &answer{Replica: &fspb.Replica{Block: &fspb.Block{Id: 1, Stamp: stamp, Length: length}, State: state, SyncedLength: synced}}
}

// pipelineOf describes block 1 at stamp 5, on nodes a, b and so on.
func pipelineOf(answers ...*answer) *fspb.InspectPipelineResponse {
	p := &fspb.InspectPipelineResponse{Block: &fspb.Block{Id: 1, Stamp: 5}}
	for i, a := range answers {
		name := string(rune('a' + i))
		p.Answers = append(p.Answers, &answer{Node: &fspb.Datanode{StorageId: name, Name: name}, Replica: a.Replica, Silent: a.Silent})
	}
	return p
}

const (
	finalized = fspb.ReplicaState_REPLICA_STATE_FINALIZED
	writing   = fspb.ReplicaState_REPLICA_STATE_WRITING
)

var silent, empty = &answer{Silent: true}, &answer{}

func TestOnlyReplicasThatAreHeldAreRecorded(t *testing.T) {
	good := holding(finalized, 5, 100, 100)
	for i, c := range []struct {
		answers []*answer
		want    string // empty if the block is rejected
	}{
		{[]*answer{good, good, good}, "abc"},
		{[]*answer{good}, "a"},
		{[]*answer{good, empty, good}, "ac"},
		{[]*answer{silent, good}, "b"},
		{[]*answer{good, empty, empty}, ""},
		{[]*answer{silent, silent}, ""},
		{[]*answer{holding(writing, 5, 100, 100)}, ""},
		{[]*answer{holding(finalized, 4, 100, 100)}, ""},
		{[]*answer{holding(finalized, 5, 99, 99)}, ""},
	} {
		holders, err := confirmHolders(pipelineOf(c.answers...), good.Replica.Block)
		if got := strings.Join(holders, ""); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("case %d: %q, %v; want %q", i, got, err, c.want)
		}
	}
}

func TestOnlySyncedBytesArePromised(t *testing.T) {
	for i, c := range []struct {
		answers       []*answer
		flushed, want int64
	}{
		{[]*answer{holding(writing, 5, 100, 0)}, 100, 0},
		{[]*answer{holding(writing, 5, 100, 100), holding(writing, 5, 100, 60)}, 100, 60},
		{[]*answer{holding(writing, 5, 200, 200), silent}, 100, 100},
		{[]*answer{holding(writing, 5, 100, 100), empty}, 100, 0},
		{[]*answer{holding(finalized, 4, 100, 100)}, 100, 0},
		{[]*answer{silent}, 100, 0},
	} {
		if got := syncedLength(pipelineOf(c.answers...), c.flushed); got != c.want {
			t.Errorf("case %d: %d, want %d", i, got, c.want)
		}
	}
}

func TestALayoutCoversTheRangeAsked(t *testing.T) {
	var blocks []*fspb.LocatedBlock
	for i := range int64(3) {
		blocks = append(blocks, &fspb.LocatedBlock{Offset: 10 * i, Block: &fspb.Block{Length: 10}, Open: i == 2})
	}
	for _, c := range []struct {
		start, end int64
		want       []int64
	}{
		{0, 0, []int64{0}},
		{0, 10, []int64{0}},
		{9, 11, []int64{0, 10}},
		{10, 20, []int64{10, 20}},
		{25, 99, []int64{20}},
	} {
		layout := describeLayout(&fspb.FileStatus{Length: 30, Open: true}, blocks, c.start, c.end)
		if got := offsets(layout); !slices.Equal(got, c.want) {
			t.Errorf("from %d to %d: blocks at %v, want %v", c.start, c.end, got, c.want)
		}
		if got := fmt.Sprint(layout.GetLength(), layout.Last.GetOffset(), layout.GetLastClosed()); got != "20 20 false" {
			t.Errorf("length, last block and whether it is closed: %s", got)
		}
	}
}

func offsets(layout *hadooppb.Layout) (all []int64) {
	for _, b := range layout.Blocks {
		all = append(all, b.GetOffset())
	}
	return all
}
