package fsm

import (
	"github.com/tusk/tusk/namenode/internal/feature"
)

// FeatureLevel returns the cluster's feature level, as of the last entry applied.
func (m *Machine) FeatureLevel() feature.Level { return feature.Of(m.meta.Load().FeatureLevel) }

// reached reports whether the cluster is at the given feature level or a later one.
func (v *View) reached(level feature.Level) bool { return feature.Of(v.meta().FeatureLevel) >= level }

// raiseFeatureLevel stops the namenode at a level that this release does not know,
// since it would apply the entries that follow by the wrong rules.
func (t *txn) raiseFeatureLevel(level feature.Level) error {
	if level > feature.Newest {
		return errUnknownCommand
	}
	if !t.reached(level) {
		t.meta().FeatureLevel = uint32(level)
		t.tx.RaiseFormat(level)
	}
	return nil
}
