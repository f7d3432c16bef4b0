package admin

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/proto/fspb"
)

func (h Host) groupCommand() *cobra.Command {
	add := &cobra.Command{
		Use:   "add GROUP USER...",
		Short: "Add users to a group",
		Long: `Add users to a group. A group exists for as long as it has members.

The members of the group "supergroup" are superusers.`,
		Example: "  tusk group add analysts ada grace",
		Args:    cobra.MinimumNArgs(2),
	}
	remove := &cobra.Command{Use: "remove GROUP USER...", Short: "Remove users from a group", Args: cobra.MinimumNArgs(2)}
	list := &cobra.Command{Use: "list [GROUP]", Short: "List the groups and their members", Args: cobra.MaximumNArgs(1)}
	return parentCommand("group", "Manage the groups that file permissions refer to",
		h.connected(add, addMembers), h.connected(remove, removeMembers), h.connected(list, listMembers))
}

// memberships returns a membership of the group args[0] for each further argument.
func memberships(args []string) (members []*fspb.Membership) {
	for _, user := range args[1:] {
		members = append(members, &fspb.Membership{Group: args[0], User: user})
	}
	return members
}

func addMembers(ctx context.Context, s *session, args []string) error {
	for _, name := range args {
		if strings.Contains(name, ",") {
			return fmt.Errorf("%q has a comma; separate names with blanks", name)
		}
		if err := checkName(name); err != nil {
			return err
		}
	}
	_, err := s.users.AddMembers(ctx, &fspb.AddMembersRequest{Members: memberships(args)})
	return err
}

func removeMembers(ctx context.Context, s *session, args []string) error {
	_, err := s.users.RemoveMembers(ctx, &fspb.RemoveMembersRequest{Members: memberships(args)})
	return err
}

func listMembers(ctx context.Context, s *session, args []string) error {
	req := &fspb.ListMembersRequest{Group: cmp.Or(args...)}
	var groups []string
	members := map[string][]string{}
	for more := true; more; {
		page, err := s.users.ListMembers(ctx, req)
		if err != nil {
			return err
		}
		for _, m := range page.Members {
			if members[m.Group] == nil {
				groups = append(groups, m.Group)
			}
			members[m.Group], req.After = append(members[m.Group], m.User), m
		}
		more = page.More
	}
	table := output.Table(s.cmd.OutOrStdout())
	fmt.Fprintln(table, "GROUP\tMEMBERS")
	for _, group := range groups {
		fmt.Fprintf(table, "%s\t%s\n", output.Printable(group), output.Printable(strings.Join(members[group], " ")))
	}
	return table.Flush()
}
