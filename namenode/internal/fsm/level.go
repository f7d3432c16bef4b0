package fsm

import (
	"github.com/tusk/tusk/namenode/internal/feature"
)

// FeatureLevel returns the cluster's feature level, as of the last entry applied.
func (m *Machine) FeatureLevel() feature.Level { return feature.Of(m.meta.Load().FeatureLevel) }

// atLevel reports whether the cluster is at the given feature level or a later one.
func (v *View) atLevel(level feature.Level) bool { return feature.Of(v.meta().FeatureLevel) >= level }

// raiseFeatureLevel moves the cluster to a higher feature level. A level that this release does not
// know stops the namenode, which would otherwise apply the following entries by the wrong rules.
func (t *txn) raiseFeatureLevel(level feature.Level) error {
	if level > feature.Newest {
		return errUnknownCommand
	}
	if !t.atLevel(level) {
		t.meta().FeatureLevel = uint32(level)
		t.tx.RaiseFormat(level)
	}
	return nil
}
