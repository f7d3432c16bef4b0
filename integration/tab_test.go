//go:build browser

package integration

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tusk/tusk/integration/internal/browser"
)

// A tab is a browser tab on a cluster's console. Any error or warning in the browser's JavaScript
// console fails the test.
type tab struct {
	c   *cluster
	ctx context.Context
}

func (c *cluster) browse() *tab {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	c.t.Cleanup(cancel)
	ctx, stop, err := browser.Start(ctx)
	check(c.t, err)
	messages := chromedp.Console(ctx)
	var listener sync.WaitGroup
	listener.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type == chromedp.ConsoleError || m.Type == chromedp.ConsoleWarning || m.IsException() {
				c.t.Errorf("the browser's console has %s (%s)", m, m.URL)
			}
		}
	})
	c.t.Cleanup(func() {
		stop()
		listener.Wait()
	})
	b := &tab{c, ctx}
	b.do(chromedp.EmulateViewport(1280, 900))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.c.t.Helper()
	check(b.c.t, chromedp.Do(b.ctx, steps...))
}

// open goes to a page of the active jobtracker.
func (b *tab) open(page string) {
	b.c.t.Helper()
	b.do(chromedp.Navigate(b.c.leader("jobtracker").HTTP + page))
}

// signIn opens the link that "tusk ui" prints.
func (b *tab) signIn(args string) {
	b.c.t.Helper()
	b.do(chromedp.Navigate(strings.TrimSpace(b.c.ok("tusk ui " + args).Stdout)))
}

// await waits until a script evaluates to want, on this page or on one that the browser goes to
// next.
func (b *tab) await(script, want string) {
	b.c.t.Helper()
	b.c.await(func() error {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
		if err == nil && got != want {
			err = fmt.Errorf("%s is %q, want %q", script, got, want)
		}
		return err
	})
}

// sees waits until an element shows each of texts. It never reloads the page.
func (b *tab) sees(selector string, texts ...string) {
	b.c.t.Helper()
	b.c.await(func() error {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q).innerText", selector)))
		for _, text := range texts {
			if err == nil && !strings.Contains(got, text) {
				err = fmt.Errorf("%s lacks %q:\n%s", selector, text, got)
			}
		}
		return err
	})
}

func (b *tab) counts(selector string, want int) {
	b.c.t.Helper()
	b.await(fmt.Sprintf("document.querySelectorAll(%q).length", selector), fmt.Sprint(want))
}

// tabTo presses Tab until an element has the focus.
func (b *tab) tabTo(selector string) {
	b.c.t.Helper()
	b.await(fmt.Sprintf(`document.readyState == "complete" && !!document.querySelector(%q)`, selector), "true")
	for range 150 {
		there, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf("document.activeElement.matches(%q)", selector)))
		if check(b.c.t, err); there {
			return
		}
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	b.c.t.Fatalf("the keyboard does not reach %s", selector)
}

// press uses a link or a button by keyboard alone.
func (b *tab) press(selector string) {
	b.c.t.Helper()
	b.tabTo(selector)
	b.do(chromedp.KeyEvent(kb.Enter))
}

// adapts checks that the page fits a phone, and follows the colour scheme.
func (b *tab) adapts() {
	b.c.t.Helper()
	const isDark = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`
	b.do(chromedp.EmulateViewport(360, 700), browser.Scheme("dark"))
	b.await("document.documentElement.scrollWidth", "360")
	b.await(isDark, "true")
	b.do(chromedp.EmulateViewport(1280, 900), browser.Scheme("light"))
	b.await(isDark, "false")
}
