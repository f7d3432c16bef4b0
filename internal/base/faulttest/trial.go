// Package faulttest supports trials, which are the tests that inject random faults. It gives a trial
// its seed, its duration and a directory that is kept after a failure. A trial runs one short round
// unless the flag -for asks for more:
//
//	go test -timeout 0 -run Trial ./namenode ./integration -args -for 30m -seed 7
package faulttest

import (
	"flag"
	"iter"
	"math/rand/v2"
	"os"
	"testing"
	"time"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the fault trials; 0 draws one")
	length = flag.Duration("for", 0, "time that each fault trial goes on for; the default is one round")
)

// A Trial is one run of a fault-injection test. Its seed fixes which faults are chosen, but not their timing.
type Trial struct {
	// Dir is deleted only if the test passes.
	Dir string

	t    *testing.T
	seed uint64
}

// New starts a Trial. Call it before starting anything that uses the Trial's directory, so that
// the test's clean-ups stop those things before the directory is removed.
func New(t *testing.T) *Trial {
	t.Helper()
	dir, err := os.MkdirTemp("", "tusk-trial-") //nolint:usetesting // a failure keeps it
	if err != nil {
		t.Fatal(err)
	}
	tr := &Trial{Dir: dir, t: t, seed: *seed}
	if tr.seed == 0 {
		tr.seed = rand.Uint64()
	}
	t.Log("seed", tr.seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d failed; its history and logs are in %s", tr.seed, dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return tr
}

// Rand returns the seeded random source of one actor in the trial, such as one client.
func (tr *Trial) Rand(actor int) *rand.Rand { return rand.New(rand.NewPCG(tr.seed, uint64(actor))) }

// Long reports whether the flag -for has asked for more than the default of one short round.
func (*Trial) Long() bool { return *length > 0 }

// Rounds yields round numbers from 0, until the time given by -for is up or the test has failed.
func (tr *Trial) Rounds() iter.Seq[int] {
	return func(yield func(int) bool) {
		end := time.Now().Add(*length)
		for round := 0; yield(round) && time.Now().Before(end) && !tr.t.Failed(); round++ {
			tr.t.Logf("round %d passed", round)
		}
	}
}

// Shuffled returns the choices in a random order.
func Shuffled[T any](rng *rand.Rand, choices ...T) []T {
	rng.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	return choices
}

// Pick returns one of the choices.
func Pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }
