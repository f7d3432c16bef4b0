package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/discover"
	"github.com/tusk/tusk/internal/home"
	"github.com/tusk/tusk/internal/local"
	"github.com/tusk/tusk/internal/release"
)

// daemonFlags are the flags that all daemons have.
type daemonFlags struct {
	role           home.Role
	name           string
	dirs           []string
	listen, http   string
	namenodes      []string
	credentialFile string
	lock, logFile  string
	// bootstrap makes a credential if there is none. Only a namenode sets it.
	bootstrap bool
}

// A daemon is what those flags come to.
type daemon struct {
	name           string
	dirs           []string
	listener, http net.Listener
	namenodes      []string
	credential     string
	log            *slog.Logger
}

// command returns the command that runs a daemon in the foreground until it is
// interrupted.
func (f *daemonFlags) command(short string, run func(context.Context, daemon) error) *cobra.Command {
	cmd := &cobra.Command{
		Use:   string(f.role),
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var lock *local.Lock
			d, err := f.resolve()
			switch {
			case err != nil:
			case f.lock == "":
				d.listener, d.http, err = listenOn(f.listen, f.http)
			default:
				if lock, err = local.TakeLock(f.lock); err == nil {
					defer lock.Close()
					d.listener, d.http, err = local.InheritedSockets()
				}
			}
			if err != nil {
				return err
			}
			d.log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			d.log.Info("starting", "role", f.role, "name", d.name, "addr", d.listener.Addr(), "http", d.http.Addr(), "version", release.Version())
			group, ctx := errgroup.WithContext(cmd.Context())
			group.Go(func() error { return run(ctx, d) })
			if lock != nil {
				group.Go(func() error { return lock.Watch(ctx) })
				group.Go(func() error {
					local.RotateLog(ctx, f.logFile)
					return nil
				})
			}
			return group.Wait()
		},
	}
	host, _ := os.Hostname() // without one, --name is needed
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", host, "this node's name; a worker's datanode and tasktracker share one")
	flags.StringArrayVar(&f.dirs, "dir", nil, "`folder` for this daemon's data (default under TUSK_HOME)")
	flags.StringVar(&f.listen, "listen", loopback(f.role, 0), "`host:port` for clients and other daemons")
	flags.StringVar(&f.http, "http", loopback(f.role, 1), "`host:port` for HTTP")
	flags.StringSliceVar(&f.namenodes, "namenodes", nil, "the namenodes' `host:port,...` (default $TUSK_NAMENODES, or "+loopback(home.Namenode, 0)+")")
	flags.StringVar(&f.credentialFile, "credential-file", "", "`file` that holds the cluster credential (default $TUSK_CREDENTIAL_FILE, or the one in TUSK_HOME)")
	flags.StringVar(&f.lock, local.LockFlag, "", "")
	flags.StringVar(&f.logFile, local.LogFlag, "", "")
	flags.Lookup(local.LockFlag).Hidden, flags.Lookup(local.LogFlag).Hidden = true, true
	return cmd
}

func loopback(role home.Role, which int) string {
	return fmt.Sprintf("127.0.0.1:%d", local.DefaultPorts[role][which])
}

// resolve fills in the defaults.
func (f *daemonFlags) resolve() (d daemon, err error) {
	d = daemon{name: f.name, dirs: f.dirs}
	switch {
	case d.name == "":
		return d, errors.New("this node has no name; give it one with --name")
	case len(d.dirs) > 1 && f.role != home.Datanode:
		return d, fmt.Errorf("a %s takes one --dir", f.role)
	}
	credentialFile := cmp.Or(f.credentialFile, os.Getenv("TUSK_CREDENTIAL_FILE"))
	if credentialFile == "" || d.dirs == nil {
		dir, err := home.Default()
		if err != nil {
			return d, err
		}
		credentialFile = cmp.Or(credentialFile, dir.CredentialFile())
		if d.dirs == nil {
			d.dirs = []string{dir.DataDir(home.Node{Name: d.name, Role: f.role})}
		}
	}
	if f.bootstrap {
		if err := local.CreateCredential(credentialFile); err != nil {
			return d, err
		}
	}
	secret, err := auth.ReadSecret(credentialFile)
	if err != nil {
		return d, fmt.Errorf("%w; \"tusk namenode --bootstrap\" makes one, and --credential-file names it", err)
	}
	d.credential = string(secret)
	list := cmp.Or(strings.Join(f.namenodes, ","), os.Getenv("TUSK_NAMENODES"), loopback(home.Namenode, 0))
	if d.namenodes, err = discover.Namenodes(list, nil); err != nil {
		return d, fmt.Errorf("--namenodes: %w", err)
	}
	return d, nil
}

func listenOn(addr, httpAddr string) (clients, http net.Listener, err error) {
	for _, a := range []string{addr, httpAddr} {
		if !discover.IsLoopback(a) {
			return nil, nil, fmt.Errorf("%s is not a loopback host:port; traffic is not encrypted, so daemons listen on loopback only", a)
		}
	}
	if clients, err = net.Listen("tcp", addr); err != nil {
		return nil, nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if http, err = net.Listen("tcp", httpAddr); err != nil {
		_ = clients.Close()
		return nil, nil, fmt.Errorf("%w; choose another address with --http", err)
	}
	return clients, http, nil
}
