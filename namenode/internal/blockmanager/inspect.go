package blockmanager

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// How long a datanode may take. One that is down or frozen fails sooner, when
// its connection does.
const (
	glanceCall = 3 * time.Second // a reader is waiting
	quickCall  = 10 * time.Second
	syncCall   = time.Minute
	// slowCall reads, writes or deletes whole blocks, perhaps under a rate limit.
	// A datanode ends a read itself as soon as its disk stops making progress.
	slowCall = time.Hour
)

// call runs fn against a datanode, and names the node in its error.
func (s *Steward) call(ctx context.Context, n placement.Node, limit time.Duration, fn func(context.Context, fspb.DatanodeServiceClient, *fspb.Target) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	conn, err := s.Pool.Get(n.Info.Addr)
	if err == nil {
		err = fn(ctx, fspb.NewDatanodeServiceClient(conn), &fspb.Target{ClusterId: s.State.ClusterID(), StorageId: n.Info.StorageId})
	}
	if err != nil {
		return fmt.Errorf("datanode %s at %s: %w", n.Info.Name, n.Info.Addr, err)
	}
	return nil
}

// askAll asks several datanodes at once, and returns their answers in order.
func askAll(nodes []placement.Node, ask func(placement.Node) placement.Answer) []placement.Answer {
	answers := make([]placement.Answer, len(nodes))
	var asking sync.WaitGroup
	for i, n := range nodes {
		asking.Go(func() { answers[i] = ask(n) })
	}
	asking.Wait()
	return answers
}

func (s *Steward) check(ctx context.Context, n placement.Node, limit time.Duration, block uint64, verify bool) placement.Answer {
	a := placement.Answer{Node: n}
	a.Err = s.call(ctx, n, limit, func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
		resp, err := dn.CheckReplica(ctx, &fspb.CheckReplicaRequest{Target: target, BlockId: block, Verify: verify})
		a.Replica = resp.GetReplica()
		return err
	})
	return a
}

// observe logs those of the findings that change anything, if any do.
func (s *Steward) observe(ctx context.Context, asOf uint64, findings ...*fsmpb.Finding) (changed bool, err error) {
	news, err := fsm.Read(s.State, func(v *fsm.View) []*fsmpb.Finding {
		return slices.DeleteFunc(findings, func(f *fsmpb.Finding) bool { return !v.IsNews(asOf, f) })
	})
	if err != nil || len(news) == 0 {
		return false, err
	}
	_, err = s.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_Observe{Observe: &fsmpb.Observe{AsOf: asOf, Findings: news}}})
	return true, err
}

// inspect asks datanodes about their replicas of a block, with every checksum
// compared on those that verify accepts, and logs what they find.
func (s *Steward) inspect(ctx context.Context, block uint64, nodes []placement.Node, verify func(placement.Node) bool) (answers []placement.Answer, changed bool, err error) {
	asOf := s.State.Applied()
	answers = askAll(nodes, func(n placement.Node) placement.Answer { return s.check(ctx, n, slowCall, block, verify(n)) })
	var findings []*fsmpb.Finding
	for _, a := range answers {
		if a.Damaged() {
			s.Log.Warn("replica is damaged", "block", block, "error", a.Err)
		}
		if !a.Silent() {
			findings = append(findings, &fsmpb.Finding{BlockId: block, Node: a.Node.Number, Replica: a.Replica, Damaged: a.Damaged(), Verified: verify(a.Node)})
		}
	}
	changed, err = s.observe(ctx, asOf, findings...)
	return answers, changed, err
}

// Verify has the given holders of a closed block compare all their checksums,
// and marks the replicas that fail for replacement.
func (s *Steward) Verify(ctx context.Context, b *fsmpb.Block, holders []placement.Node) (*fspb.VerifyBlockResponse, error) {
	var resp fspb.VerifyBlockResponse
	for _, n := range holders {
		if !n.Live() {
			resp.Unreachable = append(resp.Unreachable, n.Info)
		}
	}
	answers, _, err := s.inspect(ctx, b.Id, placement.Filter(holders, placement.Node.Live), func(placement.Node) bool { return true })
	for _, a := range answers {
		switch {
		case a.Silent():
			resp.Unreachable = append(resp.Unreachable, a.Node.Info)
		case !b.Matches(a.Replica):
			resp.Bad = append(resp.Bad, a.Node.Info)
		}
	}
	return &resp, err
}

// VisibleLength returns how much of an open block may be read. If no datanode can
// tell, it returns the recorded length with the error.
func (s *Steward) VisibleLength(ctx context.Context, b *fsmpb.Block, cluster placement.Cluster) (int64, error) {
	if b.Truncating {
		return b.Length, nil
	}
	// The head of the pipeline is the last to acknowledge, so what it shows can
	// be read from every node.
	pipeline := cluster.Nodes(b.Nodes(fsmpb.Good))
	slices.SortStableFunc(pipeline, func(a, b placement.Node) int { return int(a.Info.Liveness - b.Info.Liveness) })
	var answers []placement.Answer
	for _, n := range pipeline {
		answers = append(answers, s.check(ctx, n, glanceCall, b.Id, false))
		if _, sure := placement.Visible(b, answers); sure {
			break
		}
	}
	if !slices.ContainsFunc(answers, func(a placement.Answer) bool { return a.Err == nil }) {
		return b.Length, errcode.NoDatanodes.Errorf("the file is open, and no datanode can tell the length of its last block, %d %s", b.Id, failures(answers))
	}
	length, _ := placement.Visible(b, answers)
	return length, nil
}

// InspectPipeline asks all nodes of an open block what they hold.
func (s *Steward) InspectPipeline(ctx context.Context, b *fsmpb.Block, cluster placement.Cluster) *fspb.InspectPipelineResponse {
	resp := &fspb.InspectPipelineResponse{Block: b.Version()}
	for _, a := range askAll(cluster.Nodes(b.Nodes(fsmpb.Good)), func(n placement.Node) placement.Answer { return s.check(ctx, n, glanceCall, b.Id, false) }) {
		resp.Answers = append(resp.Answers, &fspb.InspectPipelineResponse_Answer{Node: a.Node.Info, Replica: a.Replica, Silent: a.Silent()})
	}
	return resp
}

// failures lists the answers' errors on one line.
func failures(answers []placement.Answer) string {
	var list []string
	for _, a := range answers {
		if a.Err != nil {
			list = append(list, a.Err.Error())
		}
	}
	return "[" + strings.Join(list, "; ") + "]"
}
