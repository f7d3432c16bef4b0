//go:build accounts

package integration

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/integration/internal/rig"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
)

// refusal matches the errors that mean "you may not". A step that fails in any other way fails the test, so that a
// broken probe cannot pass for a refusal.
var refusal = regexp.MustCompile(`^40[13] |AccessControlException|Permission denied|credential|the page withholds`)

// TestAccountsCanDoWhatTheSecurityTableSays tries each cell of the table in docs/security.md through every protocol
// that has the action, and expects success through exactly the protocols that the cell lists.
func TestAccountsCanDoWhatTheSecurityTableSays(t *testing.T) {
	const open = "127.0.0.9"
	owner, other := uidOf(t, "daemon"), uidOf(t, "bin")
	c := upAs(t, owner, "TUSK_HADOOP_NETWORKS="+open+"/32")
	c.put("/bears", []byte(bears))
	base := prober{
		Namenode: c.leader("namenode").Addr, NamenodeHTTP: c.leader("namenode").HTTP,
		Jobtracker: c.leader("jobtracker").Addr, Console: c.leader("jobtracker").HTTP,
		Attempts: map[string]string{}, User: "ada",
	}
	for name, flags := range map[string]string{"ada": "--jobs", "bob": "", "bin": "", "victim": "", rig.Superuser: ""} {
		c.addUser(name, flags)
		as := c.with("HADOOP_USER_NAME=" + name)
		as.put("private", []byte("secret"))
		as.ok("hdfs chmod -R 700 /user/" + name)
		id := as.ok("mrjob streaming --detach -D password=swordfish -input /bears -output out -mapper cat -numReduceTasks 0").Stdout
		as.ok("mrjob wait " + id)
		base.Attempts[name] = regexp.MustCompile(`attempt_\w+`).FindString(as.ok("mrjob status --json " + id).Stdout)
	}
	asAda := c.with("TUSK_CREDENTIAL_FILE=ada.credential")
	plain := func(path string) auth.Secret { return c.secret(path).WithPolicy(auth.Remote) }
	secret, ada := plain(filepath.Join(c.Home, "credential")), plain("ada.credential")
	issued, err := fspb.NewTokenServiceClient(c.dial(ada)).IssueToken(t.Context(), &fspb.IssueTokenRequest{})
	check(t, err)
	task, _ := secret.Issued(ada)
	task.Job = strings.TrimSpace(asAda.Run(t.Context(), nil, "mrjob", "streaming", "--detach", "-input", "/bears",
		"-output", "never", "-mapper", "sleep 600", "-numReduceTasks", "0").Stdout)

	// A caller that holds a secret runs under a user ID with no name, so that its account gives it nothing.
	callers := map[string]struct {
		uids  []int
		holds prober
	}{
		"The cluster credential":                      {[]int{namelessUID}, prober{Credential: string(secret)}},
		"A user's credential":                         {[]int{namelessUID}, prober{Credential: string(plain("bob.credential")), User: "bob"}},
		"A user's credential with `--jobs`":           {[]int{namelessUID}, prober{Credential: string(ada)}},
		"A task's job token":                          {[]int{namelessUID}, prober{Credential: string(secret.Issue(task)), Token: new(delegation.ForJob(secret, task))}},
		"A delegation token":                          {[]int{namelessUID}, prober{Token: &delegation.Token{Identifier: issued.Identifier, Password: issued.Password}}},
		"A console session":                           {[]int{namelessUID}, prober{Link: strings.TrimSpace(asAda.ok("tusk ui").Stdout)}},
		"The metrics token":                           {[]int{namelessUID}, prober{Credential: string(secret.MetricsToken())}},
		"The cluster's account, or root, on loopback": {[]int{owner, 0}, prober{}},
		"Another account on loopback":                 {[]int{other}, prober{User: "bin"}},
		"An address in `hadoop-networks`":             {[]int{namelessUID}, prober{From: open}},
		"Anyone else":                                 {[]int{namelessUID}, prober{}},
	}
	table := securityTable(t)
	if got, want := slices.Sorted(maps.Keys(table)), slices.Sorted(maps.Keys(callers)); !slices.Equal(got, want) {
		t.Fatalf("the table has the rows %q, and the test %q", got, want)
	}
	for name, caller := range callers {
		p := base
		p.Credential, p.Token, p.Link, p.From = caller.holds.Credential, caller.holds.Token, caller.holds.Link, caller.holds.From
		if caller.holds.User != "" {
			p.User = caller.holds.User
		}
		for _, uid := range caller.uids {
			if got := allowedProtocols(t, name, c.probe(uid, p)); !maps.Equal(got, table[name]) {
				t.Errorf("%s, under user ID %d:\n can do %q\n and the table says %q", name, uid, got, table[name])
			}
		}
	}
}

// probe runs p under a user ID.
func (c *cluster) probe(uid int, p prober) (outcomes []outcome) {
	request, err := json.Marshal(p)
	check(c.t, err)
	cmd := exec.Command(filepath.Join(c.Bin, "tusk"))
	cmd.Dir, cmd.Env, cmd.Stdin = "/", []string{probeVar + "=1"}, bytes.NewReader(request)
	check(c.t, json.Unmarshal([]byte(runAs(c.t, uid, cmd)), &outcomes))
	return outcomes
}

// allowedProtocols returns, for each action, the text of a cell that lists the protocols through which it succeeded.
func allowedProtocols(t *testing.T, caller string, outcomes []outcome) map[string]string {
	cells := map[string]string{}
	for _, o := range outcomes {
		failures := slices.DeleteFunc(slices.Clone(o.Steps), func(failure string) bool { return failure == "" })
		switch {
		case len(failures) == 0:
			cells[o.Action] = strings.TrimPrefix(cells[o.Action]+", "+o.Protocol, ", ")
		case len(failures) < len(o.Steps) || slices.ContainsFunc(failures, func(f string) bool { return !refusal.MatchString(f) }):
			t.Errorf("%s: %s through %s is neither allowed nor refused: %q", caller, o.Action, o.Protocol, o.Steps)
		default:
			cells[o.Action] += ""
		}
	}
	return cells
}

// securityTable returns the cells of the tables under "Who can do what", by caller and action. "No" becomes "".
func securityTable(t *testing.T) map[string]map[string]string {
	page, err := fs.ReadFile(repository, "docs/security.md")
	check(t, err)
	_, section, _ := strings.Cut(string(page), "## Who can do what\n")
	section, _, _ = strings.Cut(section, "\n## ")
	table := map[string]map[string]string{}
	var actions []string
	for line := range strings.Lines(section) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		switch {
		case !strings.HasPrefix(line, "| "):
		case cells[0] == "Caller":
			actions = cells
		default:
			if table[cells[0]] == nil {
				table[cells[0]] = map[string]string{}
			}
			for i, cell := range cells[1:] {
				table[cells[0]][actions[i+1]] = strings.TrimPrefix(cell, "No")
			}
		}
	}
	return table
}
