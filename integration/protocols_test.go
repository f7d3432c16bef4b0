package integration

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/integration/internal/rig"
)

// TestIPCAndWebHDFS uses one cluster through Hadoop IPC and WebHDFS. The clients that need
// more than Go are in the TestHadoop tests.
func TestIPCAndWebHDFS(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3 --workers 3 --block-size 64KiB")
	for _, step := range []struct {
		name string
		run  func(*testing.T, *cluster)
	}{
		{"colinmarc writes and reads", colinmarcWritesAndReads},
		{"colinmarc sees flushed bytes", colinmarcSeesFlushedBytes},
		{"colinmarc lists past one page", colinmarcListsPastOnePage},
		{"colinmarc gets standard errors", colinmarcGetsStandardErrors},
		{"every protocol reads the same bytes", everyProtocolReadsTheSameBytes},
		{"WebHDFS answers as HDFS does", webHDFSAnswersAsHDFSDoes},
		{"a web page cannot use WebHDFS", aWebPageCannotUseWebHDFS},
		{"a broken upload leaves no file open", aBrokenUploadLeavesNoFileOpen},
		{"an upload leaves a file of the temporary name alone", anUploadLeavesAFileOfTheTemporaryNameAlone},
		{"a length that a writer claims is not trusted", aLengthThatAWriterClaimsIsNotTrusted},
		{"retries happen once across a fail-over", retriesHappenOnceAcrossAFailOver}, // last, as it kills the leader
	} {
		t.Run(step.name, func(t *testing.T) { step.run(t, &cluster{c.Rig, t}) })
	}
}

// oddNames are file names that need escaping in a URL.
var oddNames = []string{"9% süß", "a b+c", "%41&x=1;#?"}

func (c *cluster) follower() rig.Node {
	c.t.Helper()
	leader := c.leader("namenode")
	return slices.DeleteFunc(c.nodes("namenode"), func(n rig.Node) bool { return n.Name == leader.Name || !n.Up })[0]
}

func (c *cluster) namenodeAddrs() (addrs []string) {
	c.t.Helper()
	for _, n := range c.nodes("namenode") {
		addrs = append(addrs, n.Addr)
	}
	return addrs
}

func wantFile(t *testing.T, files *client.Client, path string, want []byte) {
	t.Helper()
	if got, err := files.ReadFile(t.Context(), path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s has %d bytes that are not the %d written (%v)", path, len(got), len(want), err)
	}
}
