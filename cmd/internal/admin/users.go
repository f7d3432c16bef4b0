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
	revoke := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Revoke a user's credential; the user's files stay",
		Long: `Revoke a user's credential. Within seconds the user's running jobs, tokens and
console sessions end too. The user's files and groups stay.`,
		Args: cobra.ExactArgs(1),
	}
	list := &cobra.Command{Use: "list", Short: "List the users who have a credential", Args: cobra.NoArgs}
	return parentCommand("user", "Issue and revoke the credentials of named users",
		h.addUserCommand(), h.connected(revoke, revokeUser), h.reinstateCommand(), h.connected(list, listUsers))
}

func (h Host) addUserCommand() *cobra.Command {
	req := &fspb.AddUserRequest{User: &fspb.User{}}
	cmd := &cobra.Command{
		Use:   "add NAME FILE",
		Short: "Issue a credential that acts as NAME",
		Long: `Issue a credential that acts as NAME, and write it to FILE, which must not exist.

File permissions apply to that name. The user names the file in TUSK_CREDENTIAL_FILE.`,
		Example: "  tusk user add ada ada.credential --jobs",
		Args:    cobra.ExactArgs(2),
	}
	cmd.Flags().BoolVar(&req.User.Jobs, "jobs", false, "let the user run jobs, and use the console")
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
	if err := checkName(name); err != nil {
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

// checkName fails if name is not fit for a user or a group.
func checkName(name string) error {
	odd := func(r rune) bool { return r == '/' || r == ':' || unicode.IsSpace(r) || !unicode.IsPrint(r) }
	if name == "" || name == "." || name == ".." || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("%q cannot be the name of a user or group: "+
			"it must also do for a directory under /user, and have no blanks", name)
	}
	return rpc.CheckUser(name)
}

// allUsers returns every user who has a credential.
func (s *session) allUsers(ctx context.Context) (all []*fspb.User, _ error) {
	for req := new(fspb.ListUsersRequest); ; req.After = all[len(all)-1].Name {
		page, err := s.users.ListUsers(ctx, req)
		if all = append(all, page.GetUsers()...); !page.GetMore() {
			return all, err
		}
	}
}

func listUsers(ctx context.Context, s *session, _ []string) error {
	all, err := s.allUsers(ctx)
	if err != nil {
		return err
	}
	table := output.Table(s.cmd.OutOrStdout())
	fmt.Fprintln(table, "NAME\tMAY USE\tISSUED")
	for _, u := range all {
		rights := "files"
		if u.Jobs {
			rights = "files, jobs"
		}
		if u.Suspended {
			rights += " (suspended)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", u.Name, rights, time.UnixMilli(u.IssuedMs).Format(time.DateTime))
	}
	return table.Flush()
}

func (h Host) reinstateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reinstate {NAME... | --all}",
		Short: "Make users' credentials valid again after a restore",
		Long: `Make users' credentials valid again after "tusk restore" or "tusk recover".

Those commands suspend every user's credential, because the cluster no longer
knows which were revoked in the history that it lost. Revoke those again first.`,
		Example: "  tusk user revoke eve && tusk user reinstate --all",
	}
	all := cmd.Flags().Bool("all", false, "reinstate every suspended credential")
	cmd.Args = func(cmd *cobra.Command, names []string) error {
		if *all == (len(names) > 0) {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
	return h.connected(cmd, reinstateUsers)
}

// reinstateUsers reinstates the named users or, if there are no names, every suspended user.
func reinstateUsers(ctx context.Context, s *session, names []string) error {
	if len(names) == 0 {
		all, err := s.allUsers(ctx)
		if err != nil {
			return err
		}
		for _, u := range all {
			if u.Suspended {
				names = append(names, u.Name)
			}
		}
	}
	for _, name := range names {
		if _, err := s.users.ReinstateUser(ctx, &fspb.ReinstateUserRequest{Name: name}); err != nil {
			return err
		}
		s.notef("reinstated the credential of %s", name)
	}
	return nil
}

func revokeUser(ctx context.Context, s *session, args []string) error {
	_, err := s.users.RevokeUser(ctx, &fspb.RevokeUserRequest{Name: args[0]})
	return err
}
