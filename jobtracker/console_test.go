package jobtracker_test

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/proto/fspb"
)

const hostile = `<img src=x onerror=alert(1)> "&%2F?#`

// A visitor uses the console as a browser or a script would.
type visitor struct {
	c      *cluster
	base   string
	client *http.Client
	header http.Header
}

type response struct {
	status int
	header http.Header
	body   string
}

func (c *cluster) guest() *visitor {
	found := must(c.store().FindJobtracker(c.t.Context(), &fspb.FindJobtrackerRequest{}))
	browser := &http.Client{Jar: must(cookiejar.New(nil)), Transport: &http.Transport{}}
	c.t.Cleanup(browser.CloseIdleConnections)
	return &visitor{c, "http://" + found.GetJobtracker().GetHttpAddr(), browser, http.Header{}}
}

// link returns the path and query of a one-time link.
func (c *cluster) link(user, page string) string {
	jobs := c.dialJobs(credential, user)
	defer jobs.Close()
	return must(url.Parse(must(jobs.ConsoleLink(c.t.Context(), page)))).RequestURI()
}

func (c *cluster) signedIn(user string) *visitor {
	v := c.guest()
	v.get(c.link(user, "/cluster"), http.StatusOK)
	return v
}

// send makes a request, and checks that the response has the given status and contains each of texts.
func (v *visitor) send(method, page string, status int, texts ...string) response {
	v.c.t.Helper()
	req := must(http.NewRequestWithContext(v.c.t.Context(), method, v.base+page, nil))
	req.Header, req.Host = v.header.Clone(), v.header.Get("Host")
	resp, err := v.client.Do(req)
	v.c.check(err)
	defer resp.Body.Close()
	got := response{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
	if got.status != status {
		v.c.t.Errorf("%s %s: status %d, want %d:\n%.3000s", method, page, got.status, status, got.body)
	}
	for _, text := range texts {
		if !strings.Contains(html.UnescapeString(got.body), text) {
			v.c.t.Errorf("%s %s lacks %q:\n%.9000s", method, page, text, got.body)
		}
	}
	return got
}

func (v *visitor) get(page string, status int, texts ...string) response {
	v.c.t.Helper()
	return v.send(http.MethodGet, page, status, texts...)
}

func fetch[T any](v *visitor, page string) (view T) {
	v.c.t.Helper()
	v.header.Set("Accept", "application/json")
	defer v.header.Del("Accept")
	v.c.check(json.Unmarshal([]byte(v.get(page, http.StatusOK).body), &view))
	return view
}

type jobPage struct {
	State    string
	Maps     struct{ Done int }
	Failure  struct{ Attempt string }
	Attempts struct{ Page struct{ Total int } }
	Skew     struct {
		Largest []struct{ Records, Bytes int }
	}
}

func TestConsoleKeepsLogsAndConfigurationFromGuests(t *testing.T) {
	c := newCluster(t, 1)
	c.put("/in", rivers)
	run := c.submit(panics, "/in", "/out", "mapreduce.map.maxattempts=1", "password=swordfish")
	c.expectFailure(run)
	guest, job := c.guest(), "/jobs/"+run.ID()
	if run.URL() != guest.base+job {
		t.Errorf("the job's URL is %s", run.URL())
	}
	log := "/logs/" + fetch[jobPage](guest, job).Failure.Attempt
	bearer, impostor := c.guest(), c.guest()
	bearer.header.Set("Authorization", "Bearer "+credential)
	impostor.header.Set("Authorization", "Bearer guess")

	for _, format := range []string{"", "?format=json"} {
		for _, v := range []*visitor{guest, impostor} {
			v.get(log+format, http.StatusUnauthorized, "tusk ui")
			v.get(log+"?download", http.StatusUnauthorized)
			for _, page := range []string{job, "/cluster", "/jobhistory"} {
				if body := v.get(page+format, http.StatusOK, run.ID()).body; strings.Contains(body, "last words") || strings.Contains(body, "swordfish") {
					t.Errorf("%s shows a guest too much:\n%s", page+format, body)
				}
			}
		}
		for _, v := range []*visitor{c.signedIn("alice"), bearer} {
			v.get(job+format, http.StatusOK, "exit status 2", "last words", "swordfish")
			v.get(log+format, http.StatusOK, "last words")
			v.get(log+"?download", http.StatusOK, strings.Repeat("chatter\n", 1000))
		}
	}
}

func TestConsoleKillsOnlyForTheCredential(t *testing.T) {
	c := newCluster(t, 1)
	c.put("/in", rivers)
	run, _ := c.hold()
	job, alice := "/jobs/"+run.ID(), c.signedIn("alice")
	c.guest().send(http.MethodPost, job+"/kill", http.StatusUnauthorized)
	alice.get(job+"/kill", http.StatusNotFound)
	alice.header.Set("Origin", "http://127.0.0.1:1")
	alice.send(http.MethodPost, job+"/kill", http.StatusForbidden)
	alice.header.Set("Origin", alice.base)
	if state := fetch[jobPage](alice, job).State; state != "RUNNING" {
		t.Fatalf("the job is %s", state)
	}
	alice.send(http.MethodPost, job+"/kill", http.StatusOK)
	c.expectFailure(run, "was killed")
}

func TestConsoleLinkWorksOnce(t *testing.T) {
	c := newCluster(t, 0)
	link, first, second := c.link("alice", "/jobhistory"), c.guest(), c.guest()
	first.get(link, http.StatusOK, "<title>Job history", "Sign out")
	second.get(link, http.StatusUnauthorized, "has been used")
	second.get("/cluster", http.StatusOK, "Guest")
	first.send(http.MethodPost, "/signout", http.StatusOK, "Guest")
}

func TestConsoleReadsFilesWithTheVisitorsRights(t *testing.T) {
	c := newCluster(t, 0)
	c.put("/public", rivers)
	c.put("/private", rivers)
	c.put("/vault/gold", rivers)
	c.check(c.files.Chmod(t.Context(), "/private", 0o600))
	c.check(c.files.Chmod(t.Context(), "/vault", 0o700))
	guest, alice, bob := c.guest(), c.signedIn("alice"), c.signedIn("bob")
	guest.get("/files/public", http.StatusOK, rivers)
	for _, page := range []string{"/files/private?", "/files/private?download", "/files/vault?", "/files/vault/gold?"} {
		guest.get(page+"&user.name=alice", http.StatusForbidden, "user=dr.who", "tusk ui")
		bob.get(page+"&user.name=alice", http.StatusForbidden, "user=bob")
		alice.get(page, http.StatusOK)
	}
}

func TestConsoleKeepsUsersTextAsText(t *testing.T) {
	c := newCluster(t, 1)
	c.put("/"+hostile+"/"+hostile, hostile)
	run := c.submit(byLength, "/<*", "/out"+hostile, "mapreduce.job.name="+hostile, "group="+hostile, hostile+"="+hostile)
	must(c.wait(run))
	must(c.users().AddMembers(t.Context(), &fspb.AddMembersRequest{Members: []*fspb.Membership{{Group: "supergroup", User: hostile}}}))
	v, name := c.signedIn(hostile), url.PathEscape(hostile)
	file := "/files/" + name + "/" + name
	for _, page := range []string{"/cluster", "/jobs/" + run.ID(), "/jobhistory?q=" + url.QueryEscape(hostile), "/files/", "/files/" + name, file} {
		got := v.get(page, http.StatusOK, hostile)
		if strings.Contains(got.body, "<img src=x") || !strings.HasPrefix(got.header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';") {
			t.Errorf("%s is not safe: %v\n%s", page, got.header, got.body)
		}
	}
	if got := v.get(file+"x", http.StatusNotFound, hostile); strings.Contains(got.body, "<img src=x") {
		t.Errorf("the error is not safe:\n%s", got.body)
	}
	got := v.get(file+"?download", http.StatusOK)
	if h := got.header; got.body != hostile || h.Get("Content-Type") != "application/octet-stream" || h.Get("Content-Disposition") != fmt.Sprintf("attachment; filename=%q", hostile) {
		t.Errorf("the download is %q, with %v", got.body, h)
	}
	v.header.Set("Host", "rebound.example")
	v.get("/cluster", http.StatusForbidden, "unknown Host")
}

func TestConsoleQuotesNamesThatWouldMislead(t *testing.T) {
	c := newCluster(t, 0)
	v := c.guest()
	for name, shown := range map[string]string{
		"a\u202etxt.exe": `"a\u202etxt.exe"`, "\u200b": `"\u200b"`, " ": `" "`, "two\nlines": `"two\nlines"`,
		"日本 語": "日本 語", "می\u200cرود": "می\u200cرود",
	} {
		c.put("/"+name, "")
		v.get("/files/", http.StatusOK, "<bdi>"+shown+"</bdi>")
		v.get("/files/"+url.PathEscape(name), http.StatusOK, "<bdi>"+shown+"</bdi>")
	}
}

func TestConsoleCountsTheTasksThatAFailedJobLeft(t *testing.T) {
	c := newCluster(t, 1)
	c.put("/in", "one line\n")
	run := c.submit(panics, "/in", "/out", "mapreduce.map.maxattempts=1")
	c.expectFailure(run)
	v := c.guest()
	v.get("/jobhistory", http.StatusOK, "0 of 1")
	if body := v.get("/jobs/"+run.ID(), http.StatusOK, "0 of 1 done").body; strings.Contains(body, "pending") {
		t.Errorf("a job that has ended has pending tasks:\n%s", body)
	}
}

func TestConsolePagesThroughDirectoriesAndBlocks(t *testing.T) {
	c := newCluster(t, 0)
	for i := range 130 {
		c.check(c.files.MkdirAll(t.Context(), fmt.Sprintf("/dir/%03d &+", i), 0o755))
	}
	w := must(c.files.Create(t.Context(), "/file", client.CreateOptions{BlockSize: 512}))
	must(w.Write(make([]byte, 40*512)))
	c.check(w.Close())
	c.put("/empty", "")

	type page struct {
		Entries []struct{ Name string }
		Blocks  []struct {
			Offset  int
			Holders map[string]string
		}
		Preview struct{ Binary bool }
		Next    string
	}
	v := c.guest()
	first := fetch[page](v, "/files//dir/")
	if rest := fetch[page](v, first.Next); len(first.Entries) != 100 || len(rest.Entries) != 30 || rest.Entries[0].Name != "100 &+" || rest.Next != "" {
		t.Errorf("the directory's pages are %+v and %+v", first, rest)
	}
	first = fetch[page](v, "/files/file")
	rest := fetch[page](v, first.Next)
	if !first.Preview.Binary || len(first.Blocks) != 32 || len(rest.Blocks) != 8 || rest.Blocks[0].Offset != 32*512 || rest.Blocks[0].Holders["worker0"] != "live" {
		t.Errorf("the file's pages are %+v and %+v", first, rest)
	}
	v.get("/files/empty", http.StatusOK, "This file is empty")
	v.get("/files/empty?download", http.StatusOK)
	v.get("/files/dir?download", http.StatusBadRequest)
	v.get("/files/file?offset=-1", http.StatusBadRequest, "whole number")
	v.get("/files/%ff", http.StatusBadRequest, "UTF-8")
	v.get("/static/", http.StatusNotFound)
	v.get("/jobs/nonsense", http.StatusBadRequest, "not a job ID")
	v.get("/jobs/job_1_1", http.StatusNotFound)
}

func TestConsoleResumesADownloadOnlyOfTheSameBytes(t *testing.T) {
	c := newCluster(t, 0)
	c.put("/file", "old bytes")
	v := c.guest()
	v.header.Set("If-Range", v.get("/files/file?download", http.StatusOK).header.Get("ETag"))
	v.header.Set("Range", "bytes=4-")
	v.get("/files/file?download", http.StatusPartialContent, "bytes")

	c.check(c.files.Truncate(t.Context(), "/file", 0))
	w := must(c.files.Append(t.Context(), "/file"))
	must(w.Write([]byte("new words")))
	c.check(w.Close())
	v.get("/files/file?download", http.StatusOK, "new words")
}

func TestConsoleShowsWhatReducersRead(t *testing.T) {
	c := newCluster(t, 1)
	c.put("/in", "a\nlong\nlonger\nlongest\n")
	run := c.submit(byLength, "/in", "/out", "mapreduce.job.reduces=2", "group=g")
	must(c.wait(run))
	c.stop["jobtracker"]()
	c.startJobtracker()
	got := fetch[jobPage](c.guest(), "/jobs/"+run.ID()).Skew.Largest
	if len(got) != 2 || got[0].Records != 3 || got[1].Records != 1 || got[0].Bytes <= got[1].Bytes {
		t.Errorf("the reducers read %+v", got)
	}
}

func TestConsoleSaysWhatIsWrong(t *testing.T) {
	c := newCluster(t, 1)
	c.put("/in", strings.Repeat("a", 3*blockSize))
	v := c.guest()
	becomes := func(headline string) {
		type page struct{ Health struct{ Headline string } }
		c.await("the headline is "+headline, func() bool { return fetch[page](v, "/cluster").Health.Headline == headline })
	}
	c.stop["worker0"]()
	becomes("A worker runs no tasks")
	run := c.submit(uncombined, "/in", "/out")
	c.await("the job says why it waits", func() bool {
		return strings.Contains(v.get("/cluster", http.StatusOK, run.ID()).body, "no workers are running")
	})

	c.stop["datanode"]()
	becomes("Data is missing")
	v.get("/cluster", http.StatusOK, "3 missing")
	v.get("/files/in", http.StatusOK, `class="silent" role="img"`)
	c.stop["namenode"]()
	becomes("No namenode is serving")
}
