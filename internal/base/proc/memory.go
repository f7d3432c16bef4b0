package proc

// ExceedsMemory reports whether the processes together use more than limit bytes of memory, and if so how many.
// A page that several of the processes share is counted once.
func ExceedsMemory(processes []Process, limit int64) (used int64, exceeds bool) {
	// The sum of the resident sizes is an upper bound that costs nothing. The exact measure walks page tables.
	for _, p := range processes {
		used += p.ResidentBytes
	}
	if used <= limit {
		return 0, false
	}

	// When a process exits, its share of each page passes to the others, so one pass may count that share twice.
	// The lower of two readings leaves out any process that exited during the first pass.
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
