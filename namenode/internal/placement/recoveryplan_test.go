package placement

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

const stamp = 5

// replies makes a ReplicaReply of each word. A word is "none", "silent", "dead" or "damaged", or
// describes a replica: f (finalized), w (writing), i (interrupted), o (older generation stamp) or n
// (newer), then its length, and optionally "/" and its visible length.
func replies(spec string) []ReplicaReply {
	var all []ReplicaReply
	for i, word := range strings.Fields(spec) {
		a := ReplicaReply{Node: Node{Number: uint64(i + 1), Info: &fspb.Datanode{}}}
		switch word {
		case "none":
		case "silent":
			a.Err = errcode.Unavailable
		case "dead":
			a.Err, a.Node.Info.Liveness = errcode.Unavailable, fspb.Liveness_LIVENESS_DEAD
		case "damaged":
			a.Err = errcode.Corrupt
		default:
			a.Replica = &fspb.Replica{
				Block: &fspb.Block{Stamp: uint64(stamp + map[byte]int{'o': -1, 'n': 1}[word[0]])},
				State: map[byte]fspb.ReplicaState{'f': 1, 'o': 1, 'w': 2, 'n': 2, 'i': 3}[word[0]],
			}
			_, _ = fmt.Sscanf(word[1:], "%d/%d", &a.Replica.Block.Length, &a.Replica.VisibleLength)
		}
		all = append(all, a)
	}
	return all
}

func TestPlanRecovery(t *testing.T) {
	for _, tc := range []struct {
		why        string
		recorded   int64
		truncating bool
		replies    string
		want       string
	}{
		{"a finalized replica decides", 0, false, "w90 f80 i70", "80 [1 2]"},
		{"else the shortest being written", 0, false, "w90 w80 i99", "80 [1 2 3]"},
		{"else the longest that a crash left", 0, false, "i70 i90 none", "90 [2]"},
		{"a writing replica has all that was acknowledged", 0, false, "silent w80", "80 [2]"},
		{"what a reader may have seen stays", 0, false, "w70/60 w80/80", "80 [2]"},
		{"a power cut undid one node's append", 50, false, "f50 w80/80", "80 [2]"},
		{"a stale replica is ignored", 0, false, "o99 n80", "80 [2]"},
		{"never below the recorded length", 75, false, "w70 w80", "80 [2]"},
		{"even if nothing reaches it", 75, false, "w70 none", "wait"},
		{"a silent node may have lost less", 0, false, "i70 silent", "wait"},
		{"a dead or damaged one is not waited for", 0, false, "i70 dead damaged", "70 [1]"},
		{"silence is not the absence of data", 0, false, "none silent", "wait"},
		{"nor is death", 0, false, "dead dead", "wait"},
		{"but a synced byte would be on every node", 0, false, "none dead", "0 []"},
		{"unless one has lost it", 75, false, "none dead", "wait"},
		{"damage everywhere closes at the recorded length", 75, false, "damaged none damaged", "75 [] damaged [1 3]"},
		{"but not while a valid replica may return", 75, false, "damaged dead", "wait"},
		{"damage is not the absence of data", 0, false, "damaged dead", "wait"},
		{"a damaged replica is kept uncut", 40, true, "damaged", "40 [] damaged [1]"},
		{"nothing was ever written", 0, false, "none w0", "0 []"},
		{"truncation cuts to the recorded length", 40, true, "f99 f40 f30 silent", "40 [1 2]"},
		{"and needs a replica to cut", 40, true, "silent", "wait"},
	} {
		v, err := PlanRecovery(&fsmpb.Block{Stamp: stamp, Length: tc.recorded, Truncating: tc.truncating}, replies(tc.replies))
		got := fmt.Sprint(v.Length, Numbers(v.Nodes))
		if v.Corrupt != nil {
			got += fmt.Sprint(" damaged ", Numbers(v.Corrupt))
		}
		if err != nil {
			got = "wait"
		}
		if got != tc.want {
			t.Errorf("%s: %s gives %s, want %s", tc.why, tc.replies, got, tc.want)
		}
	}
}

func TestVisibleLength(t *testing.T) {
	for spec, want := range map[string]string{
		"w90/80": "80 true", "w90/5": "10 true", "none": "10 false", "i50/50": "50 false", "o99/99 silent": "10 false", "i50/50 w90/80": "80 true",
	} {
		if got := fmt.Sprint(VisibleLength(&fsmpb.Block{Stamp: stamp, Length: 10}, replies(spec))); got != want {
			t.Errorf("%s gives %s, want %s", spec, got, want)
		}
	}
}
