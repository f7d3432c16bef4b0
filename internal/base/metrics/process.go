package metrics

import (
	"runtime/metrics"
	"syscall"
	"time"
)

// reportProcess adds the daemon's goroutines, memory and processor time, under the names that the manual
// gives. Prometheus's standard go_* and process_* metrics have more detail.
func reportProcess(p *Page) {
	samples := []metrics.Sample{
		{Name: "/sched/goroutines:goroutines"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	p.Gauge("goroutines", "Goroutines that exist.").Int(int64(samples[0].Value.Uint64()))
	mapped, released := samples[1].Value.Uint64(), samples[2].Value.Uint64()
	p.Gauge("memory_bytes", "Memory that the Go runtime holds.").Int(int64(mapped - released))

	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		spent := time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		p.Counter("cpu_seconds_total", "Processor time of the daemon, without its tasks.").Float(spent.Seconds())
	}
}
