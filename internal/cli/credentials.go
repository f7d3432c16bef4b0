package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/durable"
	"github.com/tusk/tusk/internal/hadoopconf"
	"github.com/tusk/tusk/internal/leader"
	"github.com/tusk/tusk/internal/local"
	"github.com/tusk/tusk/internal/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init DIR",
		Short: "Make the credential and the certificate of a cluster of many machines",
		Long: `Make the credential and the certificate of a cluster of many machines, in DIR:

  credential     the secret that joins a machine to the cluster; it gives full control
  ca.crt         verifies the nodes to a browser, curl or Prometheus
  metrics-token  opens /metrics, and nothing else

Each daemon makes its own certificate from the credential when it starts.
If DIR has a credential already it is kept, and the other two are made from it.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := args[0]
			path := filepath.Join(dir, "credential")
			if err := local.CreateCredential(path); err != nil {
				return err
			}
			secret, err := auth.ReadSecret(path)
			if err != nil {
				return err
			}
			if secret.User() != "" {
				return fmt.Errorf("%s is the credential of the user %s; choose another folder", path, secret.User())
			}
			certificate, err := secret.AuthorityPEM()
			if err != nil {
				return err
			}
			public := filepath.Join(dir, "ca.crt")
			err = errors.Join(durable.WriteFile(public, certificate), os.Chmod(public, 0o644),
				durable.WriteFile(filepath.Join(dir, "metrics-token"), []byte(secret.MetricsToken()+"\n")))
			if err == nil {
				cmd.PrintErrf("tusk: copy %s to each master and worker, and to nobody else\n", path)
			}
			return err
		},
	}
}

// A registry is the cluster's list of users, and the credential that signs theirs.
type registry struct {
	fspb.UserServiceClient
	secret auth.Secret
}

func userCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "user",
		Short: "Issue and revoke the credentials of named users",
		// Without these two, a misspelt "revoke" would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	named := namenodesFlag(root.PersistentFlags())
	with := func(do func(context.Context, *cobra.Command, registry, []string) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			conf, err := hadoopconf.Load()
			if err != nil {
				return err
			}
			cfg, err := connector{cmd.ErrOrStderr()}.connect(cmd.Context(), *named, conf)
			if err != nil {
				return err
			}
			conn, err := leader.Dial(cfg.Namenodes, auth.Secret(cfg.Credential))
			if err != nil {
				return err
			}
			defer conn.Close()
			return do(rpc.WithUser(cmd.Context(), cfg.User), cmd, registry{fspb.NewUserServiceClient(conn), auth.Secret(cfg.Credential)}, args)
		}
	}

	req := &fspb.AddUserRequest{User: &fspb.User{}}
	add := &cobra.Command{
		Use:   "add NAME FILE",
		Short: "Issue a credential that acts as NAME",
		Long: `Issue a credential that acts as NAME, and write it to FILE, which must not exist.
File permissions apply to that name. The user names the file in TUSK_CREDENTIAL_FILE.

A job runs with the cluster's own credential, so --jobs is full trust.`,
		Example: "  tusk user add ada ada.credential --jobs",
		Args:    cobra.ExactArgs(2),
		RunE: with(func(ctx context.Context, cmd *cobra.Command, r registry, args []string) error {
			req.User.Name, req.User.Serial = args[0], rand.Text()
			if err := r.issue(ctx, req, args[1]); err != nil {
				return err
			}
			cmd.PrintErrf("tusk: give %s to %s, who names it in TUSK_CREDENTIAL_FILE\n", args[1], args[0])
			return nil
		}),
	}
	add.Flags().BoolVar(&req.User.Jobs, "jobs", false, "let the user run jobs, and so do anything on the cluster")
	add.Flags().BoolVar(&req.Replace, "replace", false, "revoke the credential that the user has")
	root.AddCommand(add, &cobra.Command{
		Use:   "revoke NAME",
		Short: "Revoke a user's credential; the user's files stay",
		Args:  cobra.ExactArgs(1),
		RunE: with(func(ctx context.Context, _ *cobra.Command, r registry, args []string) error {
			_, err := r.RevokeUser(ctx, &fspb.RevokeUserRequest{Name: args[0]})
			return err
		}),
	}, &cobra.Command{
		Use:   "list",
		Short: "List the users who have a credential",
		Args:  cobra.NoArgs,
		RunE: with(func(ctx context.Context, cmd *cobra.Command, r registry, _ []string) error {
			return r.list(ctx, cmd.OutOrStdout())
		}),
	})
	return root
}

// issue writes the file first, so that no credential is replaced by one that
// nobody has.
func (r registry) issue(ctx context.Context, req *fspb.AddUserRequest, path string) error {
	name := req.User.Name
	odd := func(r rune) bool { return r == '/' || r == ':' || unicode.IsSpace(r) || !unicode.IsPrint(r) }
	if name == "" || name == "." || name == ".." || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("%q cannot be a user's name: it must also do for a folder under /user, and have no blanks", name)
	}
	if err := rpc.CheckUser(name); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("%w; name a new file for the credential, in a folder that exists", err)
	}
	_, err = fmt.Fprintln(f, string(r.secret.Issue(auth.User{Name: name, Serial: req.User.Serial})))
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		_, err = r.AddUser(ctx, req)
	}
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func (r registry) list(ctx context.Context, w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tMAY USE\tISSUED")
	for req, more := new(fspb.ListUsersRequest), true; more; {
		page, err := r.ListUsers(ctx, req)
		if err != nil {
			return err
		}
		for _, u := range page.Users {
			rights := "files"
			if u.Jobs {
				rights = "files, jobs"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", u.Name, rights, time.UnixMilli(u.IssuedMs).Format(time.DateTime))
			req.After = u.Name
		}
		more = page.More
	}
	return table.Flush()
}
