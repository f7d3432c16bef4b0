package placement

import (
	"testing"
	"time"

	"github.com/tusk/tusk/proto/fspb"
)

// disks returns live datanodes with a capacity of 1,000 and the given free space.
func disks(available ...int64) (c Cluster) {
	for i, free := range available {
		info := &fspb.Datanode{Liveness: fspb.Liveness_LIVENESS_LIVE}
		c = append(c, Node{Number: uint64(i + 1), Info: info, Usage: &fspb.Usage{Capacity: 1000, Available: free}})
	}
	return c
}

func TestWhichDeletedTreesAreReleased(t *testing.T) {
	now := time.Now()
	ages := []time.Duration{25 * time.Hour, 5 * time.Hour, 4 * time.Hour, 3 * time.Hour, 59 * time.Minute, 0}
	routine := func(names int64, c Cluster) *Release { return RoutineRelease(now, 24*time.Hour, names, c) }
	for name, tc := range map[string]struct {
		release *Release
		want    int
	}{
		"with room, the expired":            {routine(6, disks(100, 100)), 1},
		"one full disk among roomy ones":    {routine(6, disks(0, 900)), 1},
		"past the mark, some of the oldest": {routine(6, disks(60, 60)), 2},
		"far past it, none from this hour":  {routine(6, disks(0, 0, 0, 0, 0)), 4},
		"too many names":                    {routine(MaxRetainedNames+3, disks(900)), 3},
		"for a writer, as much as it needs": {UrgentRelease(15), 2},
		"for a writer, even the newest":     {UrgentRelease(1000), 6},
	} {
		got := 0
		for got < len(ages) && tc.release.Includes(now.Add(-ages[got]), 1, 10) {
			got++
		}
		if got != tc.want || tc.release.Early != (got > 1) {
			t.Errorf("%s: %d go (early: %v), want %d", name, got, tc.release.Early, tc.want)
		}
	}
}

func TestRoomIsMadeOnlyIfItSavesAWrite(t *testing.T) {
	for name, tc := range map[string]struct {
		cluster        Cluster
		size, retained int64
		want           bool
	}{
		"two nodes have room":        {disks(100, 100, 0), 100, 500, false},
		"only one has":               {disks(100, 99, 0), 100, 500, true},
		"nothing is retained":        {disks(100, 99, 0), 100, 0, false},
		"the block could never fit":  {disks(100, 100), 5000, 500, false},
		"the only node is too small": {disks(99), 100, 1, true},
	} {
		if got := tc.cluster.RoomWouldHelp(Demand{BlockSize: tc.size, Replication: 3}, tc.retained); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestRoomIsKeptForWritesThatHeartbeatsDoNotShow(t *testing.T) {
	for name, tc := range map[string]struct {
		cluster    Cluster
		others     int
		unreported int64
		want       bool
	}{
		"eight blocks fit":               {disks(80), 7, 0, false},
		"the eighth would not":           {disks(79), 7, 0, true},
		"three datanodes share the disk": {disks(219, 219, 219), 7, 0, true},
		"many idle writers":              {disks(170), 1000, 0, false},
		"the heartbeat is out of date":   {disks(500), 0, 491, true},
	} {
		d := Demand{BlockSize: 10, Replication: 3, OtherWriters: tc.others, Unreported: tc.unreported}
		if got := tc.cluster.RoomWouldHelp(d, 5); got != tc.want || tc.cluster.RoomWouldHelp(d, 0) {
			t.Errorf("%s: got %v, or room is made of nothing", name, got)
		}
	}
}
