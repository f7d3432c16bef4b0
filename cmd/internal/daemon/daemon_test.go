package daemon

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/tusk/tusk/internal/hdfs/config"
)

func TestEveryFlagOfADaemonIsASetting(t *testing.T) {
	flags := map[string]bool{"hadoop-home": true} // the one setting that only clients have
	for _, cmd := range Commands() {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden && f.Name != "config" {
				flags[f.Name] = true
			}
		})
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(flags)), config.Keys); diff != "" {
		t.Errorf("-flags +settings.Keys:\n%s", diff)
	}
}
