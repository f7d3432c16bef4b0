// Package daemon implements the tusk commands that run daemons in the foreground: master, worker,
// and one command for each role. It turns flags, the environment and the config file into each
// daemon's Config, opens the listeners, and stops the daemons on a signal.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/cmd/internal/localcluster"
	"github.com/tusk/tusk/internal/base/buildinfo"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/hdfs/config"
	"github.com/tusk/tusk/internal/net/auth"
)

// Commands returns the subcommands of tusk that run daemons.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		daemonCommand("master", "Run a namenode and a jobtracker in the foreground",
			clusterdir.Namenode, clusterdir.Jobtracker),
		daemonCommand("worker", "Run a datanode and a tasktracker in the foreground",
			clusterdir.Datanode, clusterdir.Tasktracker),
		daemonCommand("namenode", "Run a namenode in the foreground", clusterdir.Namenode),
		daemonCommand("datanode", "Run a datanode in the foreground", clusterdir.Datanode),
		daemonCommand("jobtracker", "Run a jobtracker in the foreground", clusterdir.Jobtracker),
		daemonCommand("tasktracker", "Run a tasktracker in the foreground", clusterdir.Tasktracker),
	}
}

// daemonFlags are the flags of a command that runs daemons.
type daemonFlags struct {
	roles []clusterdir.Role
	roleFlags
	addressFlags

	config         string
	name           string
	dirs           []string
	namenodes      []string
	credentialFile string
	tls            string
	lock, logFile  string // set only when "tusk up" starts a daemon of the local cluster
}

// A daemon holds the settings of one daemon that a command runs, with all defaults filled in.
type daemon struct {
	role           clusterdir.Role
	name           string
	dirs           []string
	listener, http net.Listener
	namenodes      []string
	credential     string
	private        []string // the files and directories that tasks must not read
	log            *slog.Logger
	leave          <-chan struct{}
}

// daemonCommand returns a command that runs daemons, in one process, until it is
// interrupted or one of them fails.
func daemonCommand(use, short string, roles ...clusterdir.Role) *cobra.Command {
	f := &daemonFlags{roles: roles}
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Long: short + `.

Each flag can also be set in the environment, as TUSK_CREDENTIAL_FILE for
--credential-file, or in the config file, as "credential-file = /srv/tusk/credential".
A flag comes first, then the environment.

On SIGTERM it hands on its work, and then stops. SIGINT, or a second signal, stops it at once.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.applySettings(cmd.Flags()); err != nil {
				return err
			}
			return f.serve(cmd.Context(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
	host, _ := os.Hostname() // if the host name is unknown, the user must give --name
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "`file` of settings (default $TUSK_CONFIG, or tusk.conf in TUSK_HOME)")
	flags.StringVar(&f.name, "name", host, "this node's name; a worker's datanode and tasktracker share one")
	flags.StringArrayVar(&f.dirs, "dir", nil, "`directory` for the data (default under TUSK_HOME)")
	flags.StringSliceVar(&f.namenodes, "namenodes", nil, "the namenodes' `host[:port],...` (default this machine's)")
	flags.StringVar(&f.credentialFile, "credential-file", "",
		"`file` that holds the cluster credential (default the one in TUSK_HOME)")
	flags.StringVar(&f.tls, "tls", string(auth.Remote),
		"`where` TLS is required: remote (beyond loopback), always, or off, which leaves the cluster unprotected")
	f.addressFlags.define(flags, roles)
	f.roleFlags.define(flags, roles)
	flags.StringVar(&f.lock, localcluster.LockFlag, "", "")
	flags.StringVar(&f.logFile, localcluster.LogFlag, "", "")
	flags.Lookup(localcluster.LockFlag).Hidden, flags.Lookup(localcluster.LogFlag).Hidden = true, true
	return cmd
}

// applySettings fills in the flags that were not given, from the environment and the config file. A daemon of the local
// cluster gets its settings from "tusk up", so for such a daemon applySettings reads only the security settings (TLS
// policy, Hadoop access and task paths). It reads those from the environment alone, which is where that cluster's
// clients read the TLS policy too.
func (f *daemonFlags) applySettings(flags *pflag.FlagSet) (err error) {
	keys := []string{"tls", "hadoop-networks", "hadoop-superuser", "hadoop-token-networks", "task-paths"}
	var given config.Settings
	if f.lock == "" {
		keys = config.Keys
		if given, err = config.Load(f.config); err != nil {
			return err
		}
	}
	for _, key := range keys {
		if flag, v := flags.Lookup(key), given.Get(key); flag != nil && !flag.Changed && v.Text != "" {
			if err := flag.Value.Set(v.Text); err != nil {
				return fmt.Errorf("%s: %q is no value for %s: %w", v.Source, v.Text, key, err)
			}
		}
	}
	f.httpHosts, f.tasktracker.TaskPaths = splitLists(f.httpHosts), splitLists(f.tasktracker.TaskPaths)
	if f.lock == "" {
		// A daemon of the local cluster does not split --dir at commas, because the path of
		// TUSK_HOME may contain one.
		f.dirs = splitLists(f.dirs)
		if host, err := os.Hostname(); err == nil {
			f.httpHosts = append(f.httpHosts, host)
		}
	}
	return nil
}

func splitLists(lists []string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (f *daemonFlags) serve(ctx context.Context, log *slog.Logger) error {
	ctx, leave, stop := stopSignals(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	var lock *localcluster.Lock
	daemons, err := f.resolve(ctx)
	if err == nil && f.lock != "" {
		lock, err = localcluster.TakeLock(f.lock)
	}
	if err != nil {
		return err
	}
	if lock != nil {
		defer lock.Close()
		group.Go(func() error { return lock.Watch(ctx) })
		group.Go(func() error {
			localcluster.RotateLog(ctx, f.logFile)
			return nil
		})
	}
	if auth.Policy(f.tls) == auth.Off {
		log.Warn("TLS is off: whoever can watch the network can read the data, and take the cluster credential")
	}
	// On SIGTERM the daemons shut down in reverse order: a tasktracker before its datanode, and a
	// jobtracker before its namenode. The later daemon may need the earlier one while it hands off
	// its work.
	for i, d := range slices.Backward(daemons) {
		log.Info("starting", "role", d.role, "name", d.name,
			"addr", d.listener.Addr(), "http", d.http.Addr(), "version", buildinfo.Version())
		if d.log = log; len(daemons) > 1 {
			d.log = log.With("role", d.role)
		}
		left := make(chan struct{})
		d.leave, leave = leave, left
		group.Go(func() error {
			err := f.run(ctx, d)
			if close(left); i == 0 && err == nil {
				stop()
			}
			return err
		})
	}
	return group.Wait()
}

// resolve returns the command's daemons, with their defaults filled in and their listeners open.
func (f *daemonFlags) resolve(ctx context.Context) (daemons []daemon, err error) {
	switch {
	case f.name == "":
		return nil, errors.New("this node has no name; give it one with --name")
	case len(f.dirs) > 1 && f.roles[0] != clusterdir.Datanode:
		return nil, fmt.Errorf("a %s takes one --dir", f.roles[0])
	}
	var namenodes []string
	if len(f.namenodes) > 0 {
		if namenodes, err = config.Namenodes(strings.Join(f.namenodes, ","), nil); err != nil {
			return nil, fmt.Errorf("--namenodes: %w", err)
		}
	}
	secret, err := f.credential()
	if err != nil {
		return nil, err
	}
	for i, role := range f.roles {
		d := daemon{role: role, name: f.name, credential: string(secret), private: f.privatePaths()}
		if d.dirs, err = f.directories(role); err != nil {
			return nil, err
		}
		if f.lock != "" {
			d.listener, d.http, err = localcluster.InheritedSockets()
		} else {
			d.listener, d.http, err = f.open(ctx, role, i, namenodes, secret)
		}
		switch {
		case err != nil:
			return nil, err // the process now exits, which closes the listeners opened so far
		case namenodes != nil:
		case role == clusterdir.Namenode:
			namenodes = []string{d.listener.Addr().String()}
		default:
			namenodes = []string{fmt.Sprintf("127.0.0.1:%d", localcluster.DefaultPorts[clusterdir.Namenode][0])}
		}
		d.namenodes = namenodes
		daemons = append(daemons, d)
	}
	return daemons, nil
}

// directories returns a daemon's data directories. If a command runs two daemons, each gets a
// subdirectory of every --dir, named for its role.
func (f *daemonFlags) directories(role clusterdir.Role) ([]string, error) {
	if len(f.dirs) == 0 {
		dir, err := clusterdir.Default()
		return []string{dir.DataDir(clusterdir.Node{Name: f.name, Role: role})}, err
	}
	dirs := slices.Clone(f.dirs)
	for i := range dirs {
		if len(f.roles) > 1 {
			dirs[i] = filepath.Join(dirs[i], string(role))
		}
	}
	return dirs, nil
}

// privatePaths returns Tusk's own files and directories, which tasks must not read: TUSK_HOME, the credential file, the
// config file and the data directories. A path may be "", or may not exist.
func (f *daemonFlags) privatePaths() []string {
	home, _ := clusterdir.Default() // if TUSK_HOME is unknown, there is none to hide from tasks
	return append([]string{string(home), f.credentialFile, f.config, os.Getenv("TUSK_CONFIG")}, f.dirs...)
}

func (f *daemonFlags) credential() (auth.Secret, error) {
	policy, err := auth.ParsePolicy(f.tls)
	if err != nil {
		return "", fmt.Errorf("--tls: %w", err)
	}
	dir, err := clusterdir.Default()
	if err != nil && f.credentialFile == "" {
		return "", err
	}
	path := cmp.Or(f.credentialFile, dir.CredentialFile())
	if f.namenode.Bootstrap {
		if err := localcluster.CreateCredential(path); err != nil {
			return "", err
		}
	}
	secret, err := auth.ReadSecret(path)
	switch {
	case err != nil:
		return "", fmt.Errorf(`%w; "tusk init" makes one, and --credential-file names it`, err)
	case secret.User() != "":
		return "", fmt.Errorf("%s is the credential of the user %s; a daemon needs the cluster's", path, secret.User())
	}
	return secret.WithPolicy(policy), nil
}
