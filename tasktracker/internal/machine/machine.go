// Package machine asks the operating system about memory and processes.
package machine

// A Process is one that was running a moment ago.
type Process struct {
	ID, Parent, Group int
	ResidentBytes     int64
}

// A Table lists the machine's processes.
type Table []Process

// Family returns the members of leader's process group, and all that descend from
// them, even if they have left it.
func (t Table) Family(leader int) (family []Process) {
	children := map[int][]Process{}
	for _, p := range t {
		if p.Group == leader {
			family = append(family, p)
		} else {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].ID]...)
	}
	return family
}
