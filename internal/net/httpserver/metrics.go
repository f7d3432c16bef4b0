package httpserver

import (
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
	// Failure says why the sizes are unknown.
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

// scrape serves the metrics that all daemons have, then this one's own.
func (s Site) scrape(w http.ResponseWriter, r *http.Request) {
	var p metrics.Page
	p.Gauge("build_info", "The daemon's role and release.").Int(1, metrics.By("role", s.Role), metrics.By("version", buildinfo.Version()))
	p.Gauge("start_time_seconds", "When the process started, since the Unix epoch.").Int(started.Unix())
	p.Gauge("ready", "Whether /readyz says that the daemon is ready.").Bool(s.Health(r.Context()).Waiting == "")
	metrics.Process(&p)

	disks := s.disks()
	perDisk := func(f metrics.Family, value func(Disk) int64) {
		for _, d := range disks {
			if d.Failure == "" {
				f.Int(value(d), metrics.By("dir", d.Dir))
			}
		}
	}
	perDisk(p.Gauge("disk_size_bytes", "Size of the disk under each of the daemon's directories."), func(d Disk) int64 { return d.Size })
	perDisk(p.Gauge("disk_free_bytes", "Free space on that disk."), func(d Disk) int64 { return d.Free })

	if s.Calls != nil {
		s.Calls.Report(&p)
	}
	if s.Metrics != nil {
		s.Metrics(r.Context(), &p)
	}
	w.Header().Set("Content-Type", metrics.ContentType)
	_, _ = w.Write(p.Bytes())
}
