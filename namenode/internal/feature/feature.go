// Package feature defines a cluster's feature level, which lets namenodes of
// different releases share one log during a rolling upgrade.
//
// The level is part of the replicated state. It never falls, and it rises only
// when every namenode runs a release that knows the new level. The leader proposes
// no entry beyond the cluster's level, and the state machine applies each entry by
// the rules of the level in force, so an old log replays to the state that it gave.
//
// The level is also the format version of the namenode's directory, state and
// snapshots, so a release refuses those of a level that it does not know.
package feature

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tusk/tusk/proto/fspb"
)

// A Level names a set of log commands, and the rules by which they are applied.
type Level uint32

const (
	// Level1 is the level of a state or a namenode that names none.
	Level1 Level = 1
	// Level2 retains deleted files, and guards what is replaced.
	Level2 Level = 2

	// Newest is the highest level that this release knows.
	Newest = Level2
)

// Of returns the level that a protobuf field holds. An absent field means Level1.
func Of(field uint32) Level { return max(Level1, Level(field)) }

// Required returns the lowest level that has every field which is set in m.
func Required(m proto.Message) Level { return required(m.ProtoReflect()) }

func required(m protoreflect.Message) Level {
	level := Level1
	for field, value := range m.Range {
		level = max(level, ofField(field))
		switch {
		case field.Message() == nil:
		case field.IsList(): // no command holds a map
			for i := range value.List().Len() {
				level = max(level, required(value.List().Get(i).Message()))
			}
		default:
			level = max(level, required(value.Message()))
		}
	}
	return level
}

func ofField(field protoreflect.FieldDescriptor) Level {
	return Of(proto.GetExtension(field.Options(), fspb.E_FeatureLevel).(uint32))
}
