package driver

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net"
	"path"
	"slices"
	"sort"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/javajob/pipe"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// parallelOpens bounds how many input files' blocks are looked up at once.
	parallelOpens = 16
)

// writeMaps writes the list of a job's maps to its upload directory. Each of splits is a row: the offset in job.split;
// a file's path, whether the file is in the cluster, and a range's start and length; and then the split's hosts.
func writeMaps(
	ctx context.Context, files *client.Client, dir string, splits []pipe.Row, trackers []*jobpb.Tasktracker,
) error {
	const firstHost = 5
	maps := make([]*jobpb.JavaMap, len(splits))
	byFile := map[string][]*jobpb.JavaMap{}
	for i, row := range splits {
		maps[i] = &jobpb.JavaMap{
			Split: &jobpb.Split{JavaOffset: row.Int(0), Path: row.Text(1), Offset: row.Int(3), Length: row.Int(4)},
		}
		if row.Bool(2) {
			byFile[row.Text(1)] = append(byFile[row.Text(1)], maps[i])
		} else {
			maps[i].Nodes = nodesAt(row[min(len(row), firstHost):], trackers)
		}
	}
	lookups, looking := errgroup.WithContext(ctx)
	lookups.SetLimit(parallelOpens)
	for name, ofFile := range byFile {
		lookups.Go(func() error { return locate(looking, files, name, ofFile) })
	}
	if err := lookups.Wait(); err != nil {
		return err
	}
	var list bytes.Buffer
	for _, m := range maps {
		if _, err := protodelim.MarshalTo(&list, m); err != nil {
			return err
		}
	}
	return files.WriteFile(ctx, path.Join(dir, jobclient.JavaMapsFile), list.Bytes(), 0o600)
}

// locate takes the maps that read the file called name, and sets each one's file ID and preferred nodes: those that
// hold the block in the middle of its split. The split's hosts from Hadoop are not used, because they cannot tell apart
// several nodes on one machine.
func locate(ctx context.Context, files *client.Client, name string, maps []*jobpb.JavaMap) error {
	f, err := files.Open(ctx, name)
	// A split's path need not be a readable file: an InputFormat may use a FileSplit only to pass a name to its map.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, client.ErrIsDir) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	blocks, err := f.Blocks()
	if err != nil {
		return err
	}
	for _, m := range maps {
		m.Split.FileId, m.Split.FileLength = f.Info().ID(), f.Info().Size()
		middle := m.Split.GetOffset() + m.Split.GetLength()/2
		if after := sort.Search(len(blocks), func(i int) bool { return blocks[i].Offset > middle }); after > 0 {
			replicas := blocks[after-1].Replicas
			for _, r := range replicas[:min(len(replicas), jobclient.MaxJavaMapNodes)] {
				m.Nodes = append(m.Nodes, &jobpb.Node{Name: r.Node, Rack: r.Rack})
			}
		}
	}
	return nil
}

// nodesAt returns the tasktrackers whose name or address is one of hosts.
func nodesAt(hosts []string, trackers []*jobpb.Tasktracker) (nodes []*jobpb.Node) {
	for _, t := range trackers {
		host, _, _ := net.SplitHostPort(t.GetAddr())
		if len(nodes) < jobclient.MaxJavaMapNodes && (slices.Contains(hosts, host) || slices.Contains(hosts, t.GetName())) {
			nodes = append(nodes, &jobpb.Node{Name: t.GetName(), Rack: t.GetRack()})
		}
	}
	return nodes
}
