package httpserver

import (
	"context"
	"net/http"
	"time"

	"github.com/tusk/tusk/internal/base/buildinfo"
	"github.com/tusk/tusk/internal/base/metrics"
	"github.com/tusk/tusk/internal/base/sysinfo"
)

var started = time.Now()

// A Disk is the file system under one of a daemon's directories.
type Disk struct {
	Dir  string `json:"dir"`
	Size int64  `json:"size"`
	Free int64  `json:"free"`
	// Failure, if set, is the error that kept Size and Free from being measured.
	Failure string `json:"failure,omitempty"`
}

func (s Site) disks() []Disk {
	disks := make([]Disk, len(s.Dirs))
	for i, dir := range s.Dirs {
		size, free, err := sysinfo.Disk(dir)
		if disks[i] = (Disk{Dir: dir, Size: size, Free: free}); err != nil {
			disks[i].Failure = err.Error()
		}
	}
	return disks
}

func (s Site) scrape(w http.ResponseWriter, r *http.Request) { metrics.Serve(w, r, s.report) }

// report adds the metrics that all daemons have, and then this daemon's own.
func (s Site) report(ctx context.Context, p *metrics.Page) {
	build := p.Gauge("build_info", "The daemon's role and release.")
	build.Int(1, metrics.By("role", s.Role), metrics.By("version", buildinfo.Version()))
	p.Gauge("start_time_seconds", "When the process started, since the Unix epoch.").Int(started.Unix())
	p.Gauge("ready", "Whether /readyz says that the daemon is ready.").Bool(s.Health(ctx).Waiting == "")

	size := p.Gauge("disk_size_bytes", "Size of the disk under each of the daemon's directories.")
	free := p.Gauge("disk_free_bytes", "Free space on the disk under each of the daemon's directories.")
	for _, d := range s.disks() {
		if d.Failure == "" {
			size.Int(d.Size, metrics.By("dir", d.Dir))
			free.Int(d.Free, metrics.By("dir", d.Dir))
		}
	}

	if s.Calls != nil {
		s.Calls.Report(p)
	}
	if s.Metrics != nil {
		s.Metrics(ctx, p)
	}
}
