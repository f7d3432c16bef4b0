package cli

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

// addressFlags say where daemons listen, and where others are told to find them.
type addressFlags struct {
	listen, http             string
	advertise, advertiseHTTP string
	portBase                 int
	paired                   bool // they are for two daemons, and so can name no port
}

func (f *addressFlags) define(flags *pflag.FlagSet, roles []clusterdir.Role) {
	form := "`host[:port]`"
	if f.paired = len(roles) > 1; f.paired {
		form = "`host`"
	}
	var ports []string
	for _, role := range roles {
		ports = append(ports, fmt.Sprintf("%d and %d", localcluster.DefaultPorts[role][0], localcluster.DefaultPorts[role][1]))
	}
	flags.StringVar(&f.listen, "listen", "127.0.0.1", form+" to listen on; 0.0.0.0 or :: for all of this machine's")
	flags.StringVar(&f.http, "http", "", form+" to listen on for HTTP (default the host of --listen)")
	flags.StringVar(&f.advertise, "advertise", "", form+" by which others reach this node (default that of --listen, or for all, the one that faces the namenodes)")
	flags.StringVar(&f.advertiseHTTP, "advertise-http", "", form+" by which they reach its HTTP (default likewise)")
	flags.IntVar(&f.portBase, "port-base", 0, "use `port` and those after it, two a daemon (default "+strings.Join(ports, ", ")+")")
}

// An endpoint is a host and a port, either of which may be left open.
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
		return endpoint{}, fmt.Errorf("--%s takes no port, since this command has four; use --port-base, or a command for each daemon", flag)
	}
	return endpoint{host, port}, nil
}

// A binding is where one listener listens, and the address that it gives out.
type binding struct {
	flag        string
	bind, shown endpoint
}

// plan returns the bindings of a command's nth daemon: for clients, and for HTTP.
func (f *addressFlags) plan(role clusterdir.Role, nth int) (b [2]binding, err error) {
	if f.portBase < 0 || f.portBase > math.MaxUint16-3 {
		return b, fmt.Errorf("--port-base must be from 1 to %d", math.MaxUint16-3)
	}
	var errs [4]error
	b[0].flag, b[1].flag = "listen", "http"
	b[0].bind, errs[0] = f.parse("listen", f.listen)
	b[1].bind, errs[1] = f.parse("http", f.http)
	b[0].shown, errs[2] = f.parse("advertise", f.advertise)
	b[1].shown, errs[3] = f.parse("advertise-http", f.advertiseHTTP)
	if f.http == "" {
		b[1].bind.host = b[0].bind.host
	}
	if b[1].bind.host == b[0].bind.host || b[1].bind.anyHost() {
		b[1].shown.host = cmp.Or(b[1].shown.host, b[0].shown.host)
	}
	for i := range b {
		port := localcluster.DefaultPorts[role][i]
		if f.portBase != 0 {
			port = f.portBase + 2*nth + i
		}
		b[i].bind.port = cmp.Or(b[i].bind.port, strconv.Itoa(port))
		b[i].shown.host = cmp.Or(b[i].shown.host, b[i].bind.host)
	}
	return b, cmp.Or(errs[:]...)
}

// open returns the listeners of a command's nth daemon. Their addresses are the
// ones to advertise.
func (f *addressFlags) open(ctx context.Context, role clusterdir.Role, nth int, namenodes []string, secret auth.Secret) (clients, http net.Listener, err error) {
	bindings, err := f.plan(role, nth)
	if err != nil {
		return nil, nil, err
	}
	remote := func(addr string) bool { return !auth.IsLoopback(addr) }
	if slices.ContainsFunc(namenodes, remote) && !remote(bindings[0].shown.String()) {
		return nil, nil, errors.New("the namenodes are on other machines, which cannot reach a node on loopback; give --listen this machine's address, or 0.0.0.0")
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
		b.shown.port = cmp.Or(b.shown.port, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
		if b.shown.anyHost() {
			if b.shown.host, err = facing(ctx, namenodes); err != nil {
				return nil, nil, fmt.Errorf("%w; say how others reach this node with --advertise", err)
			}
		}
		listeners[i] = advertised{l, b.shown}
	}
	return listeners[0], listeners[1], nil
}

type advertised struct {
	net.Listener
	addr net.Addr
}

func (a advertised) Addr() net.Addr { return a.addr }

// facing returns this machine's address on the way to the namenodes, or else its
// name. It sends them nothing, so they need not be up.
func facing(ctx context.Context, namenodes []string) (string, error) {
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
