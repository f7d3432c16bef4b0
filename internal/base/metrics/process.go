package metrics

import (
	"runtime/metrics"
	"syscall"
	"time"
)

// Process adds what the Go runtime and the system know of this process.
func Process(p *Page) {
	samples := []metrics.Sample{
		{Name: "/sched/goroutines:goroutines"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	p.Gauge("goroutines", "Goroutines that exist.").Int(int64(samples[0].Value.Uint64()))
	p.Gauge("memory_bytes", "Memory that the Go runtime holds.").Int(int64(samples[1].Value.Uint64() - samples[2].Value.Uint64()))

	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		spent := time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		p.Counter("cpu_seconds_total", "Processor time of the daemon, without its tasks.").Float(spent.Seconds())
	}
}
