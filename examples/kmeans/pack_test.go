package kmeans

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tusk/tusk/client/mr"
)

func BenchmarkAssign(b *testing.B) {
	const points, dimensions = 100_000, 3
	rng := rand.New(rand.NewPCG(1, 0))
	centres := make([]point, 10)
	for i := range centres {
		centres[i] = point{rng.Float64(), rng.Float64(), rng.Float64()}
	}
	var batch []byte
	for range points * dimensions {
		batch = binary.LittleEndian.AppendUint64(batch, math.Float64bits(rng.Float64()))
	}
	b.SetBytes(int64(len(batch)))
	b.ReportAllocs()
	for b.Loop() {
		assign(func(yield func(mr.Nothing, []byte) bool) { yield(mr.Nothing{}, batch) }, centres, func(point, int) {})
	}
}
