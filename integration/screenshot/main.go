//go:build browser

// Command screenshot makes the README's picture of the console. It runs a word
// count on a throwaway cluster, with one map that fails and one that hangs. From
// the repository's root:
//
//	go run -tags browser ./integration/screenshot
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/chromedp/chromedp"

	"github.com/tusk/tusk/integration/internal/browser"
	"github.com/tusk/tusk/integration/internal/gendata"
	"github.com/tusk/tusk/integration/internal/rig"
)

const (
	picture = "docs/console.png"

	mapper = `case $mapreduce_task_attempt_id in
*_m_000005_*000) sleep 0.5; exit 1 ;;
*_m_000016_*000) sleep 600 ;;
esac
sleep "0.$((4 + mapreduce_task_partition * 7 % 6))"
tr ' ' '\n'
`
)

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "tusk-screenshot-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", dir+"/", "./cmd/...").CombinedOutput(); err != nil {
		return fmt.Errorf("build the commands: %w\n%s", err, out)
	}
	r, err := rig.New(dir, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Run(context.WithoutCancel(ctx), nil, "tusk", "down").Err()) }()
	link, err := runJob(ctx, r)
	if err != nil {
		return err
	}

	tab, stop, err := browser.Start(ctx)
	if err != nil {
		return err
	}
	defer stop()
	viewport := chromedp.EmulateViewport(1240, 692, chromedp.EmulateScale(1.5))
	if err := chromedp.Do(tab, viewport, browser.Scheme("light"), chromedp.Navigate(link)); err != nil {
		return err
	}
	png, err := chromedp.Run(tab, chromedp.CaptureScreenshot())
	if err != nil {
		return err
	}
	return os.WriteFile(picture, png, 0o644)
}

// runJob runs the word count to its end, and returns a sign-in link to its page in the console.
func runJob(ctx context.Context, r *rig.Rig) (link string, err error) {
	var text bytes.Buffer
	script := filepath.Join(r.Work, "words.sh")
	err = errors.Join(gendata.Zipf(&text, 1, 24<<20), os.WriteFile(script, []byte(mapper), 0o644))
	step := func(stdin io.Reader, program string, args ...string) string {
		if err != nil {
			return ""
		}
		result := r.Run(ctx, stdin, program, args...)
		err = result.Err()
		return strings.TrimSpace(result.Stdout)
	}
	step(nil, "tusk", "up", "--workers", "4", "--block-size", "768KiB")
	step(&text, "hdfs", "put", "-", "/books.txt")
	job := step(nil, "mrjob", "streaming", "--detach",
		"-D", "mapreduce.job.name=Word count", "-D", "mapreduce.job.reduces=4",
		"-files", "words.sh", "-input", "/books.txt", "-output", "/counts", "-mapper", "sh words.sh", "-reducer", "uniq -c")
	step(nil, "mrjob", "wait", job)
	link = step(nil, "tusk", "ui", job)
	return link, err
}
