package clientprotocol

import (
	"context"
	"math"
	"slices"
	"testing"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/proto/fspb"
)

// A pager locates a file of seven one-byte blocks, two at a time.
type pager struct{ fspb.NamespaceServiceClient }

func (pager) Locate(_ context.Context, req *fspb.LocateRequest, _ ...grpc.CallOption) (*fspb.LocateResponse, error) {
	resp := &fspb.LocateResponse{Status: &fspb.FileStatus{Id: 1, Length: 7}}
	for offset := req.Offset; offset < min(req.Offset+2, 7); offset++ {
		resp.Blocks = append(resp.Blocks, &fspb.LocatedBlock{Offset: offset, Block: &fspb.Block{Length: 1}})
	}
	return resp, nil
}

func TestALayoutSpansPages(t *testing.T) {
	for _, c := range []struct {
		offset, length int64
		want           []int64
	}{
		{0, math.MaxInt64, []int64{0, 1, 2, 3, 4, 5, 6}},
		{3, math.MaxInt64, []int64{3, 4, 5, 6}},
		{1, 3, []int64{1, 2, 3}},
		{7, 1, nil},
	} {
		layout, err := (&Server{namespace: pager{}}).layout(t.Context(), &fspb.LocateRequest{Offset: c.offset}, c.length)
		if err != nil {
			t.Fatal(err)
		}
		if got := offsets(layout); !slices.Equal(got, c.want) || layout.Last.GetOffset() != 6 {
			t.Errorf("%d bytes at %d: blocks at %v and the last at %d, want %v and 6", c.length, c.offset, got, layout.Last.GetOffset(), c.want)
		}
	}
}
