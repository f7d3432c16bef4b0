package integration

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/integration/internal/gendata"
	"github.com/tusk/tusk/internal/base/faulttest"
)

// A user repeats a step, and knows what the cluster must hold.
type user struct {
	name         string
	step, settle func() error
	steps        atomic.Int64
}

type users struct {
	c      *cluster
	all    []*user
	finish func()
}

func (c *cluster) startUsers(tr *faulttest.Trial) *users {
	u := &users{c: c, all: []*user{c.keeper("a", tr.Rand(1)), c.keeper("b", tr.Rand(2)), c.logger(tr.Rand(3)), c.submitter(), c.sorter()}}
	var stops []func()
	for _, each := range u.all {
		stops = append(stops, c.repeat(func(int) error {
			defer each.steps.Add(1)
			return each.step()
		}))
	}
	u.finish = sync.OnceFunc(func() {
		for i, stop := range stops {
			stop()
			if err := u.all[i].settle(); err != nil {
				c.t.Errorf("%s, at the end: %v", u.all[i].name, err)
			}
		}
	})
	c.t.Cleanup(u.finish)
	return u
}

// progress waits until each user has ended the step under way.
func (u *users) progress() {
	var before []int64
	for _, each := range u.all {
		before = append(before, each.steps.Load())
	}
	u.c.await(func() error {
		for i, each := range u.all {
			if each.steps.Load() == before[i] && !u.c.t.Failed() {
				return fmt.Errorf("%s has stalled", each.name)
			}
		}
		return nil
	})
	if u.c.t.Failed() {
		u.c.t.FailNow()
	}
}

func (u *users) String() string {
	var counts []string
	for _, each := range u.all {
		counts = append(counts, fmt.Sprint(each.steps.Load(), " steps of ", each.name))
	}
	return strings.Join(counts, ", ")
}

func reads(ctx context.Context, files *client.Client, path string, want []byte) error {
	got, err := files.ReadFile(ctx, path)
	if err == nil && !bytes.Equal(got, want) {
		return fmt.Errorf("%s has %d bytes that are not the %d acknowledged", path, len(got), len(want))
	}
	return err
}

// keeper edits and reads the files of its own directory.
func (c *cluster) keeper(name string, rng *rand.Rand) *user {
	const most = 40
	files, ctx, dir := c.client(), c.t.Context(), "/kept/"+name
	check(c.t, files.MkdirAll(ctx, dir, 0o755))
	kept := map[string][]byte{}
	step := func() error {
		path, other := fmt.Sprint(dir, "/", rng.IntN(most)), fmt.Sprint(dir, "/", rng.IntN(most))
		old, exists := kept[path]
		data := gendata.Bytes(rng.Int64(), rng.IntN(1<<rng.IntN(19)))
		switch choice := rng.IntN(8); {
		case !exists || choice == 0:
			kept[path] = data
			return files.WriteFile(ctx, path, data, 0o644)
		case choice <= 2:
			kept[path] = slices.Concat(old, data)
			w, err := files.Append(ctx, path)
			if err != nil {
				return err
			}
			_, err = w.Write(data)
			return cmp.Or(err, w.Close())
		case choice == 3:
			kept[path] = old[:rng.IntN(len(old)+1)]
			return files.Truncate(ctx, path, int64(len(kept[path])))
		case choice == 4 && other != path:
			kept[other] = old
			delete(kept, path)
			return files.Rename(ctx, path, other)
		case choice == 5:
			delete(kept, path)
			return files.Remove(ctx, path)
		}
		return reads(ctx, files, path, old)
	}
	return &user{name: "keeper " + name, step: step, settle: func() (err error) {
		for path, data := range kept {
			err = errors.Join(err, reads(ctx, files, path, data))
		}
		if info, statErr := files.Stat(ctx, dir); statErr != nil || info.Entries() != int64(len(kept)) {
			err = errors.Join(err, statErr, fmt.Errorf("%s holds other than its %d files", dir, len(kept)))
		}
		return errors.Join(err, files.Close())
	}}
}

// logger keeps one file open through everything, and reads what it has synced.
func (c *cluster) logger(rng *rand.Rand) *user {
	files, ctx := c.client(), c.t.Context()
	w, err := files.Create(ctx, "/log", client.CreateOptions{})
	check(c.t, err)
	var logged []byte
	step := func() error {
		line := gendata.Bytes(rng.Int64(), 1+rng.IntN(200))
		_, err := w.Write(line)
		if err := cmp.Or(err, w.Sync()); err != nil {
			return err
		}
		r, err := files.Open(ctx, "/log")
		if err != nil {
			return err
		}
		defer r.Close()
		got := make([]byte, len(line))
		if _, err := r.ReadAt(got, int64(len(logged))); err != nil || !bytes.Equal(got, line) {
			return errors.Join(err, fmt.Errorf("the bytes synced at offset %d do not read back", len(logged)))
		}
		logged = append(logged, line...)
		return nil
	}
	return &user{name: "logger", step: step, settle: func() error {
		return errors.Join(w.Close(), reads(ctx, files, "/log", logged), files.Close())
	}}
}

// submitter counts words, and replaces the counts each time.
func (c *cluster) submitter() *user {
	text := gendata.Varied(1, 400_000)
	c.put("/in", text)
	want := slices.Sorted(strings.Lines(countWords(text)))
	exact := func() error {
		out := c.run("hdfs cat /out/part-*")
		if !slices.Equal(slices.Sorted(strings.Lines(out.Stdout)), want) {
			return errors.Join(errors.New("the counts are wrong"), out.Err())
		}
		return nil
	}
	return &user{name: "submitter", settle: exact, step: func() error {
		if err := c.run("mrjob jar wordcount --overwrite -D mapreduce.job.reduces=3 /in /out").Err(); err != nil {
			return err
		}
		return exact()
	}}
}

// sorter sorts one block that is large enough for a short-circuit read, as is the output of its
// map.
func (c *cluster) sorter() *user {
	var text bytes.Buffer
	check(c.t, gendata.Records(&text, 1, 5<<20))
	c.writeLocal("lines", text.Bytes())
	c.ok("hdfs dfs -D dfs.blocksize=8m -put lines /lines")
	want := strings.Join(slices.Sorted(strings.Lines(text.String())), "")
	exact := func() error {
		if out := c.run("hdfs cat /sorted/part-*"); out.Stdout != want {
			return errors.Join(errors.New("the sorted lines are wrong"), out.Err())
		}
		return nil
	}
	return &user{name: "sorter", settle: exact, step: func() error {
		if err := c.run("mrjob jar sort --overwrite -D dfs.blocksize=8m /lines /sorted").Err(); err != nil {
			return err
		}
		return exact()
	}}
}
