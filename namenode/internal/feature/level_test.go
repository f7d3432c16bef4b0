package feature

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tusk/tusk/namenode/internal/fsmpb"
)

func TestRequiredFindsAFieldAtAnyDepth(t *testing.T) {
	for want, op := range map[Level]*fsmpb.Genesis{Level1: {ClusterId: "c"}, Level2: {FeatureLevel: 2}} {
		if got := Required(&fsmpb.Command{Op: &fsmpb.Command_Genesis{Genesis: op}}); got != want {
			t.Errorf("%v needs level %d, want %d", op, got, want)
		}
	}
}

// collect adds the fields below m that a command may set at the given level.
func collect(m protoreflect.MessageDescriptor, level Level, found map[string]bool) {
	for i := range m.Fields().Len() {
		field := m.Fields().Get(i)
		id := fmt.Sprint(m.FullName(), " ", field.Number(), " ", field.Kind())
		if ofField(field) > level || found[id] {
			continue
		}
		found[id] = true
		if field.Message() != nil {
			collect(field.Message(), level, found)
		}
	}
}

// A new field without a feature_level option would be proposed to namenodes of an older release,
// which would stop at it. The digest covers message names too, so renaming a message changes it.
func TestReleasedLevelsGainNoField(t *testing.T) {
	released := map[Level]string{Level1: "474870b1a40c39a3"}
	for level, want := range released {
		found := map[string]bool{}
		collect((&fsmpb.Command{}).ProtoReflect().Descriptor(), level, found)
		fields := strings.Join(slices.Sorted(maps.Keys(found)), "\n")
		if got := fmt.Sprintf("%.8x", sha256.Sum256([]byte(fields))); got != want {
			t.Errorf("the fields of level %d have digest %s, want %s; give each new one a feature_level option:\n%s", level, got, want, fields)
		}
	}
}
