package httpserver

import (
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestAConnectionPastTheBoundGets503(t *testing.T) {
	usual := connectionLimits
	t.Cleanup(func() { connectionLimits = usual })
	connectionLimits.Loopback = 1
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = Site{Secret: "secret"}.Serve(t.Context(), l) })
	t.Cleanup(serving.Wait)
	get := func(c *http.Client) (int, string) {
		resp, err := c.Get("http://" + l.Addr().String() + "/healthz")
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		return resp.StatusCode, string(body)
	}

	first, second := &http.Client{Transport: new(http.Transport)}, &http.Client{Transport: new(http.Transport)}
	defer second.CloseIdleConnections()
	if status, body := get(first); status != http.StatusOK {
		t.Fatal(status, body)
	}
	if status, body := get(second); status != http.StatusServiceUnavailable || !strings.Contains(body, "limit of 1 HTTP connections") {
		t.Fatal(status, body)
	}
	first.CloseIdleConnections()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
		if status, body := get(second); status == http.StatusOK {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("a closed connection keeps its place: ", body)
		}
	}
}
