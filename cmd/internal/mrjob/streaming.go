package mrjob

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/cmd/internal/streaming"
	"github.com/tusk/tusk/internal/base/errcode"
)

func streamingCommand(connect connector) *cobra.Command {
	return &cobra.Command{
		Use:                "streaming -input IN -output OUT -mapper COMMAND -reducer COMMAND",
		Short:              "Run a job of scripts or other commands, as Hadoop Streaming does",
		DisableFlagParsing: true, // Hadoop's long options have one dash, which cobra cannot parse
		RunE: func(cmd *cobra.Command, args []string) error {
			inv, err := invocation(cmd, args, connect)
			if err != nil {
				return err
			}
			return stream(cmd, inv)
		},
	}
}

// stream runs a streaming job. On failure it prints "Streaming Command Failed!" and returns the
// same exit status as Hadoop Streaming, because scripts check both.
func stream(cmd *cobra.Command, inv mr.Invocation) error {
	err := streaming.Program.Run(cmd.Context(), inv)
	if err == nil {
		return nil
	}
	fmt.Fprintf(inv.Stderr, "%s: %v\nStreaming Command Failed!\n", cmd.Root().Name(), err)
	switch kind := errcode.KindOf(err); {
	case cmd.Context().Err() != nil:
		return output.ExitStatus(6)
	case kind == errcode.Internal && errors.Is(err, fs.ErrNotExist): // a local file is missing
		return output.ExitStatus(2)
	// The job failed, or its arguments are wrong.
	case kind == errcode.Internal, kind == errcode.Invalid, kind == errcode.Unsupported:
		return output.ExitStatus(1)
	}
	return output.ExitStatus(5)
}
