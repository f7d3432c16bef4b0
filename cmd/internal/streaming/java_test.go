package streaming

import (
	"strings"
	"testing"
)

func TestOnlyAJavaClassNeedsJava(t *testing.T) {
	for args, want := range map[string]bool{
		"-mapper cat -reducer aggregate":                             false,
		"-mapper org.apache.hadoop.mapred.lib.IdentityMapper":        false,
		"-mapper Map.py -reducer NONE -libjars a.jar":                false,
		"-inputformat SequenceFileAsTextInputFormat":                 false,
		"-mapper org.apache.hadoop.mapred.lib.TokenCountMapper":      true,
		"-libjars a.jar -combiner Sum":                               true,
		"-outputformat org.apache.hadoop.mapred.MapFileOutputFormat": true,
		"-io typedbytes": true,
	} {
		if NeedsJava(strings.Fields(args)) != want {
			t.Errorf("%s: want %v", args, want)
		}
	}
}
