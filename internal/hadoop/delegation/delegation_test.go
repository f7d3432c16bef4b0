package delegation

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/format/writable"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
)

const secret = auth.Secret("open-sesame")

var cluster = hadoopxml.Cluster{Namenodes: []hadoopxml.Namenode{
	{Addr: "localhost:1", HTTP: "localhost:2"}, {Addr: "192.0.2.1:3", HTTP: "192.0.2.1:4"},
}}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestATokenNamesItsUserUnlessItIsAltered(t *testing.T) {
	job := auth.User{Name: "ann", Serial: "s", Job: "job_1"}
	for want, token := range map[auth.User]Token{
		{Name: "ann", Token: MaxID}: Sign(secret, &fspb.DelegationToken{Owner: "ann", Renewer: "a@b", Id: MaxID, MaxMs: 1 << 41}),
		job:                         ForJob(secret, job),
	} {
		parsed, err := ParseURLString(token.URLString(WebHDFS, "host:1") + "\n")
		check(t, err)
		if got, err := parsed.Verify(secret); got != want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		if _, err := token.Verify("open-barley"); err == nil {
			t.Error("another cluster accepts the token")
		}
		for i := range token.Identifier {
			altered := Token{bytes.Clone(token.Identifier), token.Password}
			altered.Identifier[i] ^= 1
			if u, err := altered.Verify(secret); err == nil {
				t.Errorf("with byte %d altered, the token is that of %+v", i, u)
			}
		}
	}
}

func FuzzParseURLString(f *testing.F) {
	f.Add(ForJob(secret, auth.User{Name: "ann", Job: "job_1"}).URLString(WebHDFS, "host:1"))
	f.Add("h_______")
	f.Fuzz(func(t *testing.T, text string) {
		token, err := ParseURLString(text)
		if err != nil {
			return
		}
		_, _ = token.claimedUser() // it must not panic
		if again, err := ParseURLString(token.URLString(IPC, "")); err != nil || !reflect.DeepEqual(again, token) {
			t.Errorf("%v came back as %v, %v", token, again, err)
		}
	})
}

func TestATokenFileHasEveryServiceName(t *testing.T) {
	path, token := filepath.Join(t.TempDir(), "token"), ForJob(secret, auth.User{Name: "ann", Job: "job_1"})
	check(t, os.WriteFile(path, nil, 0o644))
	check(t, WriteTokenFile(t.Context(), path, cluster, token))
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	content, _ := os.ReadFile(path)
	count, rest, _ := writable.CutVInt(bytes.TrimPrefix(content, []byte("HDTS\x00")))
	found, aliases := map[tokenEntry]bool{}, map[string]bool{}
	for range count {
		var fields [5][]byte
		for i := range fields {
			fields[i], rest, _ = cutField(rest)
		}
		aliases[string(fields[0])] = true
		found[tokenEntry{Kind(fields[3]), string(fields[4])}] = reflect.DeepEqual(Token{fields[1], fields[2]}, token)
	}
	if len(aliases) != int(count) || string(rest) != "\x00" {
		t.Errorf("%d entries have %d aliases, and %q follows them", count, len(aliases), rest)
	}
	for _, want := range []tokenEntry{
		{IPC, "ha-hdfs:tusk"}, {IPC, "127.0.0.1:1"}, {IPC, "localhost:1"}, {IPC, "192.0.2.1:3"},
		{WebHDFS, "ha-webhdfs:tusk"}, {WebHDFS, "127.0.0.1:2"}, {SecureWebHDFS, "192.0.2.1:4"},
	} {
		if !found[want] {
			t.Errorf("the file lacks %v", want)
		}
	}
}

func TestAClientDirectoryNamesItsTokenAndUser(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HADOOP_CONF_DIR", "conf")
	const name, env = "o'$(hara)", "conf/hadoop-env.sh"
	token := Sign(secret, &fspb.DelegationToken{Owner: name, Id: 1})
	check(t, WriteClientDir(t.Context(), "conf", cluster, token))
	conf, err := hadoopxml.Load()
	if path := conf.Get("hadoop.token.files"); err != nil || !filepath.IsAbs(path) || !startsWith(path, tokenFileMagic) {
		t.Errorf("the token file is %q, %v", path, err)
	}
	if out, err := exec.Command("sh", "-c", `. `+env+`; printf %s "$HADOOP_USER_NAME"`).Output(); string(out) != name {
		t.Errorf("the user is %q, %v", out, err)
	}

	check(t, os.WriteFile(env, []byte("mine"), 0o644))
	check(t, WriteClientDir(t.Context(), "conf", cluster, token))
	check(t, RemoveFromClientDir("conf"))
	if !startsWith(env, "mine") || startsWith("conf/"+TokenFileName, tokenFileMagic) {
		t.Error("the user's own file is gone, or the token is not")
	}
	if err := WriteClientDir(t.Context(), "a,b", cluster, token); err == nil || !strings.Contains(err.Error(), "comma") {
		t.Errorf("in a directory that Hadoop cannot name: %v", err)
	}
}
