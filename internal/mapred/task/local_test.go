package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobfs"
	"github.com/tusk/tusk/proto/jobpb"
)

func TestALocalJobOverwritesOnlyIfItSucceeds(t *testing.T) {
	old := map[string]string{"in": "x", "out/_SUCCESS": "", "out/part-m-00000": "old", "out/part-m-00001": "old"}
	for name, c := range map[string]struct {
		end  error // of the job's code, once it has written its part
		want map[string]string
	}{
		"succeeds": {nil, map[string]string{"in": "x", "out/_SUCCESS": "", "out/part-m-00000": "new"}},
		"fails":    {errors.New("it failed"), old},
	} {
		t.Run(name, func(t *testing.T) {
			dir := folderOf(t, map[string]string{"in": "x"})
			earlier := folderOf(t, map[string]string{"part-m-00000": "old", "part-m-00001": "old"})
			if err := jobfs.Publish(earlier, filepath.Join(dir, "out"), false); err != nil {
				t.Fatal(err)
			}
			job := &jobpb.JobSpec{
				Inputs: []string{filepath.Join(dir, "in")}, Output: filepath.Join(dir, "out"), Overwrite: true,
				Config: map[string]string{jobconf.ReducersKey: "0"},
			}
			_, err := RunLocal(t.Context(), job, t.TempDir(), func(ctx context.Context, a *Attempt) error {
				part, err := a.CreatePart(ctx, "part", "", nil)
				if err != nil {
					return err
				}
				_, err = io.WriteString(part, "new")
				return errors.Join(err, part.Close(), c.end)
			})
			if got := filesIn(t, dir); !errors.Is(err, c.end) || !maps.Equal(got, c.want) {
				t.Errorf("it ended with %v, and left %q", err, got)
			}
		})
	}
}

func TestALocalJobRefusesAnOutputWithOtherFilesBeforeItRuns(t *testing.T) {
	dir := folderOf(t, map[string]string{"in": "x", "out/_SUCCESS": "", "out/raw/x": "mine"})
	job := &jobpb.JobSpec{Inputs: []string{dir + "/in"}, Output: dir + "/out", Overwrite: true}
	code := func(context.Context, *Attempt) error { return errors.New("it ran") }
	_, err := RunLocal(t.Context(), job, t.TempDir(), code)
	if !errors.Is(err, fs.ErrExist) || !strings.Contains(fmt.Sprint(err), dir+"/out/raw/x") {
		t.Errorf("got %v", err)
	}
}

func folderOf(t *testing.T, files map[string]string) string {
	dir, tree := t.TempDir(), fstest.MapFS{}
	for path, text := range files {
		tree[path] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
