package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/cmd/internal/localcluster"
	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/net/auth"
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
			if err := localcluster.CreateCredential(path); err != nil {
				return err
			}
			secret, err := auth.ReadSecret(path)
			if err != nil {
				return err
			}
			if secret.User() != "" {
				return fmt.Errorf("%s is the credential of the user %s; choose another directory", path, secret.User())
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
