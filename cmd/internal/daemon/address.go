package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/tusk/tusk/cmd/internal/localcluster"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/net/auth"
)

// addressFlags say where a command's daemons listen, and which addresses they advertise to other
// nodes.
type addressFlags struct {
	listen, http             string
	advertise, advertiseHTTP string
	portBase                 int
	paired                   bool // the flags serve two daemons, as in "tusk master", so they cannot name a port
}

func (f *addressFlags) define(flags *pflag.FlagSet, roles []clusterdir.Role) {
	form := "`host[:port]`"
	if f.paired = len(roles) > 1; f.paired {
		form = "`host`"
	}
	var ports []string
	for _, role := range roles {
		usual := localcluster.DefaultPorts[role]
		ports = append(ports, fmt.Sprintf("%d and %d", usual[0], usual[1]))
	}
	flags.StringVar(&f.listen, "listen", "127.0.0.1", form+" to listen on; 0.0.0.0 or :: for all of this machine's")
	flags.StringVar(&f.http, "http", "", form+" to listen on for HTTP (default the host of --listen)")
	flags.StringVar(&f.advertise, "advertise", "",
		form+" by which others reach this node (default that of --listen, or for all, the one that faces the namenodes)")
	flags.StringVar(&f.advertiseHTTP, "advertise-http", "", form+" by which they reach its HTTP (default likewise)")
	flags.IntVar(&f.portBase, "port-base", 0,
		"use `port` and those after it, two a daemon (default "+strings.Join(ports, ", ")+")")
}

// An endpoint is a host and a port. Either may be empty, to be filled in with a default.
type endpoint struct{ host, port string }

func (e endpoint) Network() string { return "tcp" }
func (e endpoint) String() string  { return net.JoinHostPort(e.host, e.port) }

func (e endpoint) anyHost() bool {
	ip, err := netip.ParseAddr(e.host)
	return e.host == "" || err == nil && ip.IsUnspecified()
}

func (f *addressFlags) parse(flag, text string) (endpoint, error) {
	bare := strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	if _, err := netip.ParseAddr(bare); err == nil || !strings.ContainsAny(text, ":/ ") {
		return endpoint{host: bare}, nil
	}
	host, port, err := net.SplitHostPort(text)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return endpoint{}, fmt.Errorf("--%s: %q is not a host or a host:port", flag, text)
	}
	if f.paired {
		return endpoint{}, fmt.Errorf(
			"--%s takes no port, since this command has four; use --port-base, or a command for each daemon", flag)
	}
	return endpoint{host, port}, nil
}

// A binding is the address that one listener binds, and the address that it advertises.
type binding struct {
	flag             string
	bind, advertised endpoint
}

// plan returns the two bindings of a command's nth daemon: its RPC port, and its HTTP port.
func (f *addressFlags) plan(role clusterdir.Role, nth int) (b [2]binding, err error) {
	if f.portBase < 0 || f.portBase > math.MaxUint16-3 {
		return b, fmt.Errorf("--port-base must be from 1 to %d", math.MaxUint16-3)
	}
	var errs [4]error
	b[0].flag, b[1].flag = "listen", "http"
	b[0].bind, errs[0] = f.parse("listen", f.listen)
	b[1].bind, errs[1] = f.parse("http", f.http)
	b[0].advertised, errs[2] = f.parse("advertise", f.advertise)
	b[1].advertised, errs[3] = f.parse("advertise-http", f.advertiseHTTP)
	if f.http == "" {
		b[1].bind.host = b[0].bind.host
	}
	if b[1].bind.host == b[0].bind.host || b[1].bind.anyHost() {
		b[1].advertised.host = cmp.Or(b[1].advertised.host, b[0].advertised.host)
	}
	for i := range b {
		port := localcluster.DefaultPorts[role][i]
		if f.portBase != 0 {
			port = f.portBase + 2*nth + i
		}
		b[i].bind.port = cmp.Or(b[i].bind.port, strconv.Itoa(port))
		b[i].advertised.host = cmp.Or(b[i].advertised.host, b[i].bind.host)
	}
	return b, cmp.Or(errs[:]...)
}

// open returns a daemon's listeners for its RPC port and for HTTP. A command such as "tusk master" runs several
// daemons, and nth says which of them this is. Each listener's Addr is the address to advertise, which may differ
// from the address that it is bound to.
func (f *addressFlags) open(
	ctx context.Context, role clusterdir.Role, nth int, namenodes []string, secret auth.Secret,
) (clients, http net.Listener, err error) {
	bindings, err := f.plan(role, nth)
	if err != nil {
		return nil, nil, err
	}
	remote := func(addr string) bool { return !auth.IsLoopback(addr) }
	if slices.ContainsFunc(namenodes, remote) && !remote(bindings[0].advertised.String()) {
		return nil, nil, errors.New("the namenodes are on other machines, which cannot reach a node on loopback; " +
			"give --listen this machine's address, or 0.0.0.0")
	}
	var listeners [2]net.Listener
	for i, b := range bindings {
		if remote(b.bind.String()) && secret.Guessable() {
			return nil, nil, errors.New(`the cluster credential is too short to use beyond loopback; make one with "tusk init"`)
		}
		l, err := net.Listen("tcp", b.bind.String())
		if err != nil {
			return nil, nil, fmt.Errorf("%w; choose another address with --%s or --port-base", err, b.flag)
		}
		b.advertised.port = cmp.Or(b.advertised.port, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
		if b.advertised.anyHost() {
			if b.advertised.host, err = outboundAddress(ctx, namenodes); err != nil {
				return nil, nil, fmt.Errorf("%w; say how others reach this node with --advertise", err)
			}
		}
		listeners[i] = advertised{l, b.advertised}
	}
	return listeners[0], listeners[1], nil
}

type advertised struct {
	net.Listener
	addr net.Addr
}

func (a advertised) Addr() net.Addr { return a.addr }

// outboundAddress returns the IP address from which this machine would reach the namenodes, or else
// its host name. It only connects a UDP socket, which sends nothing, so the namenodes need not be
// up.
func outboundAddress(ctx context.Context, namenodes []string) (string, error) {
	for _, addr := range namenodes {
		conn, err := (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "udp", addr)
		if err != nil {
			continue
		}
		ip := conn.LocalAddr().(*net.UDPAddr).IP
		if conn.Close() == nil && !ip.IsLoopback() {
			return ip.String(), nil
		}
	}
	return os.Hostname()
}

// historyPort is the HTTP port of Hadoop's job history server.
const historyPort = 19888

// listenForHistory listens on Hadoop's port for the job history, on the host that a jobtracker's console is bound to.
// It returns nil if that port is taken, or if the console does not have Hadoop's port either.
func listenForHistory(console net.Listener) net.Listener {
	bound := console
	if a, ok := console.(advertised); ok {
		bound = a.Listener
	}
	addr, ok := bound.Addr().(*net.TCPAddr)
	if !ok || addr.Port != localcluster.DefaultPorts[clusterdir.Jobtracker][1] {
		return nil
	}
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: addr.IP, Zone: addr.Zone, Port: historyPort})
	if err != nil {
		return nil
	}
	host, _, _ := net.SplitHostPort(console.Addr().String())
	return advertised{l, endpoint{host, strconv.Itoa(historyPort)}}
}
