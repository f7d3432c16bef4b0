package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

func (h Host) userCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "user",
		Short: "Issue and revoke the credentials of named users",
		// Without Args and RunE, a misspelt subcommand such as "tusk user revok" would print the
		// help and exit with 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	revoke := &cobra.Command{
		Use: "revoke NAME", Short: "Revoke a user's credential; the user's files stay", Args: cobra.ExactArgs(1),
	}
	list := &cobra.Command{Use: "list", Short: "List the users who have a credential", Args: cobra.NoArgs}
	root.AddCommand(h.addUserCommand(), h.connected(revoke, revokeUser), h.connected(list, listUsers))
	return root
}

func (h Host) addUserCommand() *cobra.Command {
	req := &fspb.AddUserRequest{User: &fspb.User{}}
	cmd := &cobra.Command{
		Use:   "add NAME FILE",
		Short: "Issue a credential that acts as NAME",
		Long: `Issue a credential that acts as NAME, and write it to FILE, which must not exist.

File permissions apply to that name. The user names the file in TUSK_CREDENTIAL_FILE.
A job runs with the cluster's own credential, so --jobs is full trust.`,
		Example: "  tusk user add ada ada.credential --jobs",
		Args:    cobra.ExactArgs(2),
	}
	cmd.Flags().BoolVar(&req.User.Jobs, "jobs", false, "let the user run jobs, and so do anything on the cluster")
	cmd.Flags().BoolVar(&req.Replace, "replace", false, "revoke the credential that the user has")
	return h.connected(cmd, func(ctx context.Context, s *session, args []string) error {
		req.User.Name, req.User.Serial = args[0], rand.Text()
		if err := s.issue(ctx, req, args[1]); err != nil {
			return err
		}
		s.notef("give %s to %s, who names it in TUSK_CREDENTIAL_FILE", args[1], args[0])
		return nil
	})
}

// issue writes a new credential to path, and then registers it with the namenodes. In the other
// order, a failed write would leave the user's old credential replaced by one that nobody has.
func (s *session) issue(ctx context.Context, req *fspb.AddUserRequest, path string) error {
	name := req.User.Name
	odd := func(r rune) bool { return r == '/' || r == ':' || unicode.IsSpace(r) || !unicode.IsPrint(r) }
	if name == "" || name == "." || name == ".." || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("%q cannot be a user's name: it must also do for a directory under /user, and have no blanks", name)
	}
	if err := rpc.CheckUser(name); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("%w; name a new file for the credential, in a directory that exists", err)
	}
	credential := auth.Secret(s.config.Credential).Issue(auth.User{Name: name, Serial: req.User.Serial})
	_, err = fmt.Fprintln(f, string(credential))
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		_, err = s.users.AddUser(ctx, req)
	}
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func listUsers(ctx context.Context, s *session, _ []string) error {
	table := output.Table(s.cmd.OutOrStdout())
	fmt.Fprintln(table, "NAME\tMAY USE\tISSUED")
	for req, more := new(fspb.ListUsersRequest), true; more; {
		page, err := s.users.ListUsers(ctx, req)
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

func revokeUser(ctx context.Context, s *session, args []string) error {
	_, err := s.users.RevokeUser(ctx, &fspb.RevokeUserRequest{Name: args[0]})
	return err
}
