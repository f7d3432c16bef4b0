package backup

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
)

func read(t *testing.T, data string) (string, error) {
	path := filepath.Join(t.TempDir(), "backup")
	if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	h, r, err := Read(f)
	if err != nil {
		return "", err
	}
	snapshot, err := io.ReadAll(r)
	return h.ClusterID + " " + string(snapshot), err
}

func TestOnlyAWholeBackupIsRead(t *testing.T) {
	var file bytes.Buffer
	err := Write(&file, Header{ClusterID: "ours"}, func(w io.Writer) error {
		_, err := io.WriteString(w, "some\nrows")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	intact := file.String()
	if got, err := read(t, intact); got != "ours some\nrows" {
		t.Fatalf("got %q (%v)", got, err)
	}
	for why, tc := range map[string]struct {
		data string
		want errcode.Kind
	}{
		"a changed row":      {strings.Replace(intact, "rows", "raws", 1), errcode.Corrupt},
		"a changed header":   {strings.Replace(intact, "ours", "your", 1), errcode.Corrupt},
		"cut short":          {intact[:len(intact)-1], errcode.Corrupt},
		"only its header":    {strings.SplitAfter(intact, "\n")[0], errcode.Corrupt},
		"Windows' line ends": {strings.ReplaceAll(intact, "\n", "\r\n"), errcode.Corrupt},
		"empty":              {"", errcode.Invalid},
		"compressed":         {"\x1f\x8b" + intact, errcode.Invalid},
		"newer":              {`{"tusk_backup": 2, "taken": ["another", "shape"]}` + "\n", errcode.Unsupported},
	} {
		if _, got := read(t, tc.data); !errors.Is(got, tc.want) {
			t.Errorf("%s: got %v", why, got)
		}
	}
}
