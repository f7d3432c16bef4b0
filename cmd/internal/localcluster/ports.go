package localcluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
)

// DefaultPorts gives each daemon's usual ports, for clients and for HTTP. They
// are those of its counterpart in Hadoop.
var DefaultPorts = map[clusterdir.Role][2]int{
	clusterdir.Namenode:    {8020, 9870},
	clusterdir.Jobtracker:  {8021, 8088},
	clusterdir.Datanode:    {9866, 9864},
	clusterdir.Tasktracker: {13562, 8042},
}

const (
	// PortSpan is the number of ports, starting at --port-base, that a cluster may use.
	PortSpan = 100
	// A daemon whose usual port is taken gets a spare port. Spare ports lie below the ephemeral
	// ports that the system gives to outgoing connections, so that they are still free at a
	// restart.
	firstSpare, spares = 20000, 12000
	// releaseTimeout is how long to wait for a daemon that is exiting to release its port.
	releaseTimeout = time.Second
)

// sockets are a daemon's two listeners: its RPC port and its HTTP port. The command that starts
// the daemon binds them and passes them on, so that no other program can take a port in between.
type sockets [2]*net.TCPListener

func (s sockets) close() {
	for _, l := range s {
		if l != nil {
			_ = l.Close()
		}
	}
}

// A binder binds the sockets of daemons that are about to start, and writes any new address into
// the cluster's record.
type binder struct {
	home   clusterdir.Dir
	record *clusterdir.Record
	// allDown means that no daemon is running. A namenode may change its port only then, because a
	// running daemon would go on using the old address.
	allDown bool
	notes   []string

	giveUp time.Time // when to stop waiting for exiting daemons to release their ports
}

// bind listens on the recorded addresses of n. It chooses new addresses if n has none, if they are
// outside the range of --port-base, or if another program has taken them.
func (b *binder) bind(ctx context.Context, n *clusterdir.Node) (s sockets, err error) {
	for i, addr := range []*string{&n.Addr, &n.HTTP} {
		old := *addr
		if fixed := fixedAddr(b.record, *n); fixed != "" && addr == &n.Addr {
			if s[i], err = b.bindFixed(ctx, old, fixed); err != nil {
				return s, err
			}
			*addr = fixed
			continue
		}
		if old != "" && inRange(b.record, old) {
			if s[i], err = b.reclaim(ctx, old); err == nil {
				continue
			}
		}
		taken := err != nil
		if old != "" && addr == &n.Addr {
			if err := checkNoCopyAt(ctx, b.home, old); err != nil {
				return s, err
			}
		}
		if taken && (ctx.Err() != nil || n.Role == clusterdir.Namenode && addr == &n.Addr && !b.allDown) {
			s.close()
			return s, fmt.Errorf("%s cannot have its address back: %w; "+
				`free that port, or run "tusk down" and then "tusk up"`, n.Name, err)
		}
		if s[i], err = b.choose(DefaultPorts[n.Role][i]); err != nil {
			s.close()
			return s, err
		}
		*addr = s[i].Addr().String()
		if taken {
			b.notes = append(b.notes, fmt.Sprintf("%s is taken, so %s %s moves to %s", old, n.Role, n.Name, *addr))
		}
	}
	return s, nil
}

// bindFixed listens on the address that --port asks for. Programs rely on that address, so the namenode never moves
// to another. old is the namenode's recorded address.
func (b *binder) bindFixed(ctx context.Context, old, fixed string) (*net.TCPListener, error) {
	l, err := b.reclaim(ctx, fixed)
	if old != "" && (err != nil || old != fixed) {
		if copyErr := checkNoCopyAt(ctx, b.home, old); copyErr != nil {
			sockets{l}.close()
			return nil, copyErr
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the namenode cannot have the port of --port: %w; free it, or give another", err)
	}
	return l, nil
}

// fixedAddr returns the RPC address that --port gives n, or "".
func fixedAddr(r *clusterdir.Record, n clusterdir.Node) string {
	if r.Port == 0 || n.ID() != r.Nodes[0].ID() {
		return ""
	}
	return fmt.Sprintf("127.0.0.1:%d", r.Port)
}

// addrAllowed reports whether the RPC address of daemon n has the port that --port sets for it or, if --port sets
// none, a port in the range of --port-base.
func addrAllowed(r *clusterdir.Record, n clusterdir.Node) bool {
	if fixed := fixedAddr(r, n); fixed != "" {
		return n.Addr == fixed
	}
	return inRange(r, n.Addr)
}

func inRange(r *clusterdir.Record, addr string) bool {
	parsed, _ := netip.ParseAddrPort(addr)
	port := int(parsed.Port())
	return r.PortBase == 0 || r.PortBase <= port && port < r.PortBase+PortSpan
}

func (b *binder) reclaim(ctx context.Context, addr string) (*net.TCPListener, error) {
	if b.giveUp.IsZero() {
		b.giveUp = time.Now().Add(releaseTimeout)
	}
	for {
		l, err := listen(addr)
		if err == nil || time.Now().After(b.giveUp) || backoff.Sleep(ctx, pollInterval) != nil {
			return l, err
		}
	}
}

// choose listens on a free port that is not recorded for any daemon of the cluster, whether that is
// running or not.
func (b *binder) choose(preferred int) (*net.TCPListener, error) {
	recorded := map[string]bool{}
	for _, n := range b.record.Nodes {
		recorded[n.Addr], recorded[n.HTTP] = true, true
	}
	base := b.record.PortBase
	var last error
	for i := range PortSpan {
		port := base + i
		if base == 0 {
			port, preferred = preferred, firstSpare+rand.N(spares)
		}
		addr := fmt.Sprintf("127.0.0.1:%d", port)
		if recorded[addr] {
			continue
		}
		l, err := listen(addr)
		if err == nil {
			return l, nil
		}
		last = err
	}
	if base == 0 {
		return nil, fmt.Errorf("no free port was found: %w", last)
	}
	return nil, fmt.Errorf("too few of ports %d to %d are free, at two a daemon; "+
		"choose another --port-base, or fewer workers", base, base+PortSpan-1)
}

func listen(addr string) (*net.TCPListener, error) {
	parsed, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	return net.ListenTCP("tcp", net.TCPAddrFromAddrPort(parsed))
}
