package jobmanager

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/inputformat/splits"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/mapred/jobfs"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// maxJavaMapsBytes bounds the file that lists a Java job's maps, because the jobtracker keeps the list in memory.
	maxJavaMapsBytes = 256 << 20
	// maxJavaMapBytes bounds one entry in the list of a Java job's maps, because the entry is sent to a tasktracker with
	// each attempt.
	maxJavaMapBytes = 16 << 10
)

// planJava returns the plan of a Java job, whose submitter has cut the splits, and the directory in which to make the
// job's temporary directory.
func planJava(ctx context.Context, files jobfs.Cluster, spec *jobpb.JobSpec) (*jobstorepb.Plan, string, error) {
	if spec.GetJava().GetRelease() < 1 || spec.GetUploadDir() == "" || spec.GetOverwrite() || spec.GetBinary() != nil {
		return nil, "", errcode.Invalid.Errorf(
			"a Java job needs a release of Java and an upload directory, and can neither overwrite nor have a binary")
	}
	list := path.Join(spec.GetUploadDir(), jobclient.JavaMapsFile)
	plan, err := readJavaMaps(ctx, files, list)
	if err != nil {
		return nil, "", fmt.Errorf("the job's list of maps, %s: %w", list, err)
	}
	if spec.GetJava().GetOwnCommitter() {
		return plan, spec.GetUploadDir(), nil
	}
	nearest, err := splits.CheckOutput(ctx, files, spec)
	return plan, nearest, err
}

func readJavaMaps(ctx context.Context, files jobfs.Cluster, list string) (*jobstorepb.Plan, error) {
	f, err := files.Client.Open(ctx, list)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if size := f.Info().Size(); size > maxJavaMapsBytes {
		return nil, errcode.Limit.Errorf("it has %d bytes, and the limit is %d; use larger splits", size, maxJavaMapsBytes)
	}
	plan := &jobstorepb.Plan{}
	decoder := protodelim.UnmarshalOptions{MaxSize: maxJavaMapBytes}
	decoder.DiscardUnknown = true
	for r := bufio.NewReader(f); len(plan.Maps) <= splits.MaxMaps; {
		var m jobpb.JavaMap
		err := decoder.UnmarshalFrom(r, &m)
		if errors.Is(err, io.EOF) {
			return plan, nil
		}
		if err != nil {
			return nil, err
		}
		// An empty node or range takes 2 bytes in the file, and far more in memory.
		if len(m.GetNodes()) > jobclient.MaxJavaMapNodes || len(m.GetSplit().GetMore()) > 0 {
			const format = "map %d prefers over %d nodes, or has several ranges"
			return nil, errcode.Limit.Errorf(format, len(plan.Maps), jobclient.MaxJavaMapNodes)
		}
		planned := &jobstorepb.PlannedMap{Split: m.GetSplit()}
		for _, n := range m.GetNodes() {
			planned.Replicas = append(planned.Replicas, &jobstorepb.Replica{Node: n.GetName(), Rack: n.GetRack()})
		}
		plan.Maps = append(plan.Maps, planned)
	}
	return nil, splits.ErrTooManyMaps
}
