package integration

import (
	osuser "os/user"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/net/auth"
)

func TestGroupsHoldWhicheverNamenodeLeads(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3")
	c.hasThisMachinesGroups()
	ada, bob := c.addUser("ada", ""), c.addUser("bob", "")
	c.put("/plans", []byte(bears))
	c.ok("hdfs chgrp analysts /plans")
	c.ok("hdfs chmod 640 /plans")
	ada.refused("hdfs cat /plans", "Permission denied")
	ada.refused("tusk group add analysts ada", "needs the cluster credential")
	c.refused("tusk group add analysts ada,bob", "separate names with blanks")
	c.refused("tusk group remove analysts ada", "ada is not in the group analysts")
	c.ok("tusk group add analysts bob ada")
	if got := strings.Fields(c.ok("tusk group list analysts").Stdout); !slices.Equal(got, []string{"GROUP", "MEMBERS", "analysts", "ada", "bob"}) {
		t.Errorf("tusk group list analysts: %q", got)
	}
	c.ok("tusk group remove analysts bob")

	c.kill(c.leader("namenode"))
	ada.holds("/plans", []byte(bears))
	ada.ok("hdfs chgrp analysts /user/ada")
	bob.refused("hdfs cat /plans", "Permission denied")
	bob.refused("hdfs chgrp analysts /user/bob", "does not belong")
}

// hasThisMachinesGroups checks that the cluster has imported the primary Unix group of root.
func (c *cluster) hasThisMachinesGroups() {
	c.t.Helper()
	root, err := osuser.Lookup("root")
	check(c.t, err)
	group, err := osuser.LookupGroupId(root.Gid)
	check(c.t, err)
	if list := strings.Fields(c.ok("tusk group list " + group.Name).Stdout); len(list) < 4 || !slices.Contains(list[3:], "root") {
		c.t.Errorf("the group %s is %q", group.Name, list)
	}
}

func TestARestoreRevivesNoCredentialUnasked(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	ada, bob, eve := c.addUser("ada", ""), c.addUser("bob", ""), c.addUser("eve", "")
	c.ok("tusk backup state")
	c.ok("tusk user revoke eve")
	c.ok("tusk down")
	c.warns("tusk restore state", "suspended", "tusk user reinstate")
	c.ok("tusk restore state --yes")
	c.ok("tusk up")

	eve.refused("hdfs ls /", "suspended", "tusk user reinstate eve")
	if list := c.ok("tusk user list").Stdout; strings.Count(list, "(suspended)") != 3 {
		t.Errorf("tusk user list:\n%s", list)
	}
	c.refused("tusk user reinstate", "usage")
	c.ok("tusk user reinstate ada")
	ada.ok("hdfs ls /")
	bob.refused("hdfs ls /", "suspended")
	c.ok("tusk user revoke eve")
	c.ok("tusk user reinstate --all")
	bob.ok("hdfs ls /")
	eve.refused("hdfs ls /", "revoked")
}

func TestAMistakenCredentialNeverMakesALocalUserTheSuperuser(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	c.addUser("ada", "").refused("hdfs mkdir /x", "user=ada")
	c.with("TUSK_CREDENTIAL_FILE=misspelt").refused("hdfs mkdir /x", "misspelt")
	c.writeLocal("foreign", []byte(auth.Secret("credential-of-another-cluster").Issue(auth.User{Name: "ada", Serial: "1"})))
	c.with("TUSK_CREDENTIAL_FILE=foreign").refused("hdfs mkdir /x", "wrong secret")
}
