package proc

// ExceedsMemory reports whether the processes together use more than limit bytes of memory, and if so how many.
// A page that several of the processes share is counted once.
func ExceedsMemory(processes []Process, limit int64) (used int64, exceeds bool) {
	// First sum the resident sizes, an upper bound that is already known. The exact measure (PSS)
	// is costly, because the kernel walks page tables for it.
	for _, p := range processes {
		used += p.ResidentBytes
	}
	if used <= limit {
		return 0, false
	}

	// When a process exits, its share of each shared page passes to the other processes, so one
	// pass may count that share twice. Measure each process twice and take the lower reading, which
	// leaves out any process that exited during the first pass.
	first := make([]int64, len(processes))
	for i, p := range processes {
		if !p.Spawning {
			first[i] = p.proportionalBytes()
		}
	}
	used = 0
	for i, p := range processes {
		if first[i] > 0 {
			used += min(first[i], p.proportionalBytes())
		}
	}
	return used, used > limit
}
