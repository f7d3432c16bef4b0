package localcluster

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tusk/tusk/internal/hdfs/clusterdir"
)

// Options are the flags of "tusk up". A zero field keeps the cluster's present setting. A new
// cluster has one of each daemon, with the daemons' default settings.
type Options struct {
	Namenodes   int
	Jobtrackers int
	Workers     int
	BlockSize   int64
	DeadAfter   time.Duration
	Retention   time.Duration
	RepairRate  int64
	// Gateway says whether WebHDFS data passes through the namenodes, for clients that cannot reach
	// the datanodes.
	Gateway *bool
	// Audit says whether namenodes keep an audit log.
	Audit *bool
	// PortBase confines the cluster to the PortSpan ports that start at this one.
	PortBase int
	// Port is the port on which the first namenode serves clients, for programs that have an address built in.
	Port int
}

// Limits on a local cluster.
const (
	MaxNamenodes   = 7
	MaxJobtrackers = 7
	MaxWorkers     = 64
)

// A plan lists the daemons to restart, and the notes to print, after Options have changed a
// cluster's record.
type plan struct {
	restart []clusterdir.Node // the daemons whose settings changed
	notes   []string
}

// apply changes the record r as o asks. It adds new daemons without addresses, which they get when
// they start.
func apply(r *clusterdir.Record, o Options) plan {
	var p plan
	old := *r
	r.BlockSize, r.DeadAfter = cmp.Or(o.BlockSize, r.BlockSize), cmp.Or(o.DeadAfter, r.DeadAfter)
	r.Retention, r.Port = cmp.Or(o.Retention, r.Retention), cmp.Or(o.Port, r.Port)
	r.RepairRate, r.PortBase = cmp.Or(o.RepairRate, r.RepairRate), cmp.Or(o.PortBase, r.PortBase)
	r.Gateway, r.Audit = *cmp.Or(o.Gateway, &r.Gateway), *cmp.Or(o.Audit, &r.Audit)
	for _, n := range r.Nodes {
		// When namenodes are added, the other daemons restart to learn their addresses. A daemon
		// that knew only the old namenodes could not find the cluster once those were gone.
		lacksNamenodes := n.Role != clusterdir.Namenode && o.Namenodes > len(r.Addrs(clusterdir.Namenode))
		auditChanged := n.Role == clusterdir.Namenode && old.Audit != r.Audit
		if lacksNamenodes || auditChanged || !slices.Equal(settings(&old, n.Role), settings(r, n.Role)) {
			p.restart = append(p.restart, n)
		}
	}

	grow := func(want int, kind string, roles ...clusterdir.Role) {
		have := len(r.Addrs(roles[0]))
		if want != 0 && want < have {
			p.notes = append(p.notes, fmt.Sprintf(`keeping %d %ss: "tusk up" never shrinks a cluster`, have, kind))
		}
		for i := 1; have < max(want, 1); i++ {
			name := kind + strconv.Itoa(i)
			if slices.ContainsFunc(r.Nodes, func(n clusterdir.Node) bool { return n.Name == name }) {
				continue
			}
			for _, role := range roles {
				r.Nodes = append(r.Nodes, clusterdir.Node{Name: name, Role: role})
			}
			have++
		}
	}
	grow(o.Namenodes, "namenode", clusterdir.Namenode)
	grow(o.Jobtrackers, "jobtracker", clusterdir.Jobtracker)
	grow(o.Workers, "worker", clusterdir.Datanode, clusterdir.Tasktracker)

	slices.SortStableFunc(r.Nodes, func(a, b clusterdir.Node) int {
		return slices.Index(clusterdir.Roles, a.Role) - slices.Index(clusterdir.Roles, b.Role)
	})
	return p
}

// commandLine returns the arguments of the tusk command that runs n.
func commandLine(dir clusterdir.Dir, r *clusterdir.Record, n clusterdir.Node) []string {
	args := []string{
		string(n.Role),
		"--name", n.Name,
		"--dir", dir.DataDir(n),
		"--credential-file", dir.CredentialFile(),
		"--" + LockFlag, dir.LockFile(n),
		"--" + LogFlag, dir.LogFile(n),
	}
	for _, addr := range r.Addrs(clusterdir.Namenode) {
		args = append(args, "--namenodes", addr)
	}
	if n == r.Nodes[0] && !r.Created {
		args = append(args, "--bootstrap", "--superuser", r.Superuser)
	}
	if n.Role == clusterdir.Namenode && r.Audit {
		args = append(args, "--audit-log", dir.AuditFile(n))
	}
	return append(args, settings(r, n.Role)...)
}

// settings returns the flags that carry the cluster's settings to a daemon.
func settings(r *clusterdir.Record, role clusterdir.Role) (args []string) {
	if role == clusterdir.Namenode && r.BlockSize != 0 {
		args = append(args, "--block-size", strconv.FormatInt(r.BlockSize, 10))
	}
	if (role == clusterdir.Namenode || role == clusterdir.Jobtracker) && r.DeadAfter != 0 {
		args = append(args, "--dead-after", r.DeadAfter.String())
	}
	if role == clusterdir.Namenode && r.Retention != 0 {
		args = append(args, "--retention", r.Retention.String())
	}
	if role == clusterdir.Namenode && r.Gateway {
		args = append(args, "--webhdfs-gateway")
	}
	if role == clusterdir.Datanode && r.RepairRate != 0 {
		args = append(args, "--repair-rate", strconv.FormatInt(r.RepairRate, 10))
	}
	return args
}
