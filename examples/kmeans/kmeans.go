// Package kmeans clusters points by Lloyd's method. It shows an iterative driver, which runs one job per iteration
// and ships the centres to the tasks as a side file.
package kmeans

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/tusk/tusk/client/mr"
)

// Program reads the points in DIR/data.txt and the initial centres in DIR/centroid.txt, one point per line. The
// operand CENTROIDS names another file of centres, or a directory that holds centroid.txt.
//
// It writes one line for each final centre, in ascending order: the centre's coordinates, a tab, and the number of
// points in its cluster or, with --members, the points themselves.
var Program = &mr.Program{
	Name:     "kmeans",
	Summary:  "cluster the points in DIR/data.txt, from the centres in DIR/centroid.txt",
	Operands: "DIR OUT [CENTROIDS]",
	Jobs:     []*mr.Job{pack, step, counts, members},
	Drive:    drive,
}

const maxCoordinates = 1_000_000 // the limit on the number of centres times their dimensions

func drive(ctx context.Context, d *mr.Driver) error {
	epsilon := d.Flags.Float64("epsilon", 0.1, "stop once no centre moves more than this `distance`")
	limit := d.Flags.Int("max-iterations", 100, "stop after this `number` of iterations in any case")
	listMembers := d.Flags.Bool("members", false, "write each centre's points in place of their count")
	opts, args, err := d.Parse(2, 3)
	if err != nil {
		return err
	}
	if !(*epsilon >= 0) || *limit < 1 {
		return errors.New("--epsilon must be 0 or more, and --max-iterations 1 or more")
	}
	data := args[0] + "/data.txt"
	centres, source, err := firstCentres(ctx, d, opts, args)
	if err != nil {
		return err
	}
	opts.Inputs, opts.Output = []string{data, source}, args[1]
	scratch, err := d.Scratch(ctx, opts)
	if err != nil {
		return err
	}
	if opts.Data[centresFile], err = json.Marshal(centres); err != nil {
		return err
	}
	opts.Config["mapreduce.job.reduces"] = "0"
	packing := opts
	packing.Inputs, packing.Output = []string{data}, scratch+"/points"
	if _, err := d.Run(ctx, pack, packing); err != nil {
		return err
	}
	opts.Config["mapreduce.job.reduces"] = "1"
	opts.Inputs = []string{mr.Literal(packing.Output)}

	round := opts
	for i, moved := 1, math.Inf(1); i == 1 || moved > *epsilon && i <= *limit; i++ {
		round.Output = fmt.Sprint(scratch, "/", i)
		if centres, moved, err = iterate(ctx, d, round, centres); err != nil {
			return err
		}
		fmt.Fprintf(d.Stderr, "Iteration %d: the centres moved by at most %g\n", i, moved)
	}

	// A last small job publishes the result, so that it appears whole or not at all.
	report := members
	if *listMembers {
		opts.Data[finalFile], err = json.Marshal(centres)
	} else {
		report, opts.Inputs = counts, []string{mr.Literal(round.Output)}
	}
	if err == nil {
		_, err = d.Run(ctx, report, opts)
	}
	return err
}

// firstCentres reads the initial centres, and also returns the path that it read them from.
func firstCentres(
	ctx context.Context, d *mr.Driver, opts mr.Options, args []string,
) (centres []point, source string, err error) {
	dimensions := 0
	add := func(offset int64, line []byte) error {
		var p point
		if err := p.read(offset, line, dimensions); err != nil || len(p) == 0 {
			return err
		}
		if centres, dimensions = append(centres, p), len(p); len(centres)*dimensions > maxCoordinates {
			return fmt.Errorf("the centres have more than %d coordinates in all; check that it is not the data", maxCoordinates)
		}
		return nil
	}
	path, named := args[0], len(args) == 3
	if named {
		path = args[2]
	}
	opts.Inputs = []string{path + "/centroid.txt"}
	err = mr.Scan(ctx, d, opts, mr.Lines, add)
	if errors.Is(err, fs.ErrNotExist) && named {
		opts.Inputs = []string{path}
		err = mr.Scan(ctx, d, opts, mr.Lines, add)
	}
	if err == nil && len(centres) == 0 {
		err = fmt.Errorf("%s holds no centres; give one point a line", opts.Inputs[0])
	}
	return centres, opts.Inputs[0], err
}

// iterate runs one iteration, and returns the new centres and the longest distance that a centre moved. It leaves
// the old centres in opts.Data, from which the members job repeats the last assignment.
func iterate(
	ctx context.Context, d *mr.Driver, opts mr.Options, centres []point,
) (next []point, moved float64, err error) {
	if opts.Data[centresFile], err = json.Marshal(centres); err != nil {
		return nil, 0, err
	}
	if _, err := d.Run(ctx, step, opts); err != nil {
		return nil, 0, err
	}
	next = slices.Clone(centres)
	result := mr.Options{Inputs: []string{mr.Literal(opts.Output)}}
	err = mr.Scan(ctx, d, result, mr.Sequence(mr.Int, clusters), func(i int, c cluster) error {
		next[i], moved = c.Second, max(moved, math.Sqrt(centres[i].squaredDistance(c.Second)))
		return nil
	})
	if math.IsNaN(moved) || math.IsInf(moved, 0) {
		err = errors.New("the coordinates are too large to measure distances; scale them down")
	}
	return next, moved, err
}
