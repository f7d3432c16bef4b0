package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// visit follows the redirects from address, decodes the JSON of the final page, and returns that
// page's address.
func (c *cluster) visit(address string, view *clusterPage) (string, error) {
	req, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, address, nil)
	check(c.t, err)
	req.Header.Set("Accept", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	return resp.Request.URL.String(), json.NewDecoder(resp.Body).Decode(view)
}

type clusterPage struct {
	Health struct{ Headline string }
	Totals struct{ Retained int64 }
	Blocks struct {
		Total  int
		Needed int `json:"copies_needed"`
		Made   int `json:"copies_made"`
	}
}

func TestEveryDaemonRedirectsToTheConsole(t *testing.T) {
	t.Parallel()
	c := up(t, "--jobtrackers 2 --block-size 512")
	c.putLines(1)
	active := c.leader("jobtracker")
	for _, command := range []string{"tusk up", "tusk status"} {
		if out := c.ok(command).Stdout; !strings.Contains(out, "Console: "+active.HTTP+"/cluster") {
			t.Errorf("%s printed:\n%s", command, out)
		}
	}
	for _, command := range []string{"mrjob jar wordcount /in /a", "mrjob jar wordcount --detach /in /b"} {
		if out := c.ok(command).Stderr; !strings.Contains(out, "The url to track the job: "+active.HTTP+"/jobs/job_") {
			t.Errorf("%s printed:\n%s", command, out)
		}
	}
	roads := map[string]string{
		c.leader("namenode").HTTP:                     "/cluster",
		strings.TrimSpace(c.ok("tusk ui").Stdout):     "/cluster",
		strings.TrimSpace(c.ok("tusk ui /in").Stdout): "/files/in",
	}
	for _, n := range c.nodes("jobtracker") {
		roads[n.HTTP], roads[n.HTTP+"/jobhistory?q=a"] = "/cluster", "/jobhistory?q=a"
	}
	for from, page := range roads {
		if got, err := c.visit(from, &clusterPage{}); got != active.HTTP+page {
			t.Errorf("%s leads to %s (%v), want %s", from, got, err, active.HTTP+page)
		}
	}
	c.refused("tusk ui nonsense", "not a job ID")
}

func TestConsoleFollowsARepair(t *testing.T) {
	t.Parallel()
	const blocks = 24
	c := up(t, "--block-size 64KiB --repair-rate 128KiB")
	c.put("/file", make([]byte, blocks*64<<10))
	console := c.leader("jobtracker").HTTP + "/cluster"
	c.ok("tusk up --workers 2")
	c.await(func() error {
		var page clusterPage
		_, err := c.visit(console, &page)
		if b := page.Blocks; err != nil || b.Total != blocks || b.Made == 0 || b.Needed == 0 || b.Made+b.Needed != blocks {
			return fmt.Errorf("the repair is not partly done: %+v (%w)", page, err)
		}
		return nil
	})
}
