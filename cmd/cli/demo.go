package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/fsshell"
	"github.com/tusk/tusk/cmd/internal/localcluster"
	"github.com/tusk/tusk/cmd/internal/mrjob"
	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
)

const (
	demoText  = "Dear Bear River\nCar Car River\nDeer Car Bear\n"
	demoWords = 10
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo [FILE]",
		Short: "Count words on a throwaway replicated cluster",
		Long: `Count the words of FILE, or of a short sample, on a throwaway cluster of three
namenodes and three workers. It prints the commonest, and leaves nothing behind.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var input io.Reader = strings.NewReader(demoText)
			if len(args) == 1 {
				f, err := openDemoFile(args[0])
				if err != nil {
					return err
				}
				defer f.Close()
				input = f
			}
			dir, err := os.MkdirTemp("", "tusk-demo-")
			if err != nil {
				return err
			}
			cluster := &localcluster.Cluster{Home: clusterdir.Dir(dir), Notes: cmd.ErrOrStderr()}
			defer func() {
				_, stopErr := cluster.Down(context.WithoutCancel(cmd.Context()))
				err = errors.Join(err, stopErr, os.RemoveAll(dir))
			}()
			return demo(cmd, cluster, input)
		},
	}
}

func openDemoFile(name string) (*os.File, error) {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory; give one text file", name)
	}
	return os.Open(name)
}

// demo starts the cluster and runs a word count on it, printing each command as a user would type
// it.
func demo(cmd *cobra.Command, cluster *localcluster.Cluster, input io.Reader) error {
	cmd.PrintErrln("$ tusk up --namenodes 3 --workers 3")
	if err := cluster.Up(cmd.Context(), localcluster.Options{Namenodes: 3, Workers: 3}); err != nil {
		return err
	}
	record, err := cluster.Home.Load()
	if err != nil {
		return err
	}
	cfg, err := localConfig(cluster.Home, record)
	if err != nil {
		return err
	}
	hdfs := func(args ...string) *cobra.Command {
		return fsshell.Command(func(context.Context, string, hadoopxml.Conf) (client.Config, error) { return cfg, nil }, args)
	}
	job := mrjob.Command(func(context.Context) (client.Config, error) { return cfg, nil })
	job.SetArgs([]string{"jar", "wordcount", "/input.txt", "/output"})
	copied := filepath.Join(string(cluster.Home), "output")

	for _, step := range []struct {
		shown string
		cmd   *cobra.Command
	}{
		{"hdfs put input.txt /", hdfs("put", "-", "/input.txt")},
		{"mrjob jar wordcount /input.txt /output", job},
		{"hdfs get /output .", hdfs("get", "/output", copied)},
	} {
		cmd.PrintErrln("$", step.shown)
		step.cmd.SetIn(input)
		if status := execute(cmd.Context(), step.cmd); status != 0 {
			return output.ExitStatus(status)
		}
	}

	part, err := os.Open(filepath.Join(copied, "part-r-00000"))
	if err != nil {
		return err
	}
	defer part.Close()
	top, err := commonest(part, demoWords)
	cmd.PrintErrln("\nThe commonest words in output/part-r-00000:")
	for _, w := range top {
		fmt.Fprintf(cmd.OutOrStdout(), "%s\t%d\n", output.Printable(w.word), w.count)
	}
	return err
}

type wordCount struct {
	word  string
	count int64
}

// commonest returns the n words of a part file that have the highest counts.
func commonest(part io.Reader, n int) ([]wordCount, error) {
	var top []wordCount
	for lines := bufio.NewReader(part); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return top, nil
		}
		word, digits, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		count, badCount := strconv.ParseInt(digits, 10, 64)
		if err := errors.Join(err, badCount); err != nil {
			return nil, err
		}
		i := len(top)
		for i > 0 && top[i-1].count < count {
			i--
		}
		top = slices.Insert(top, i, wordCount{word, count})[:min(len(top)+1, n)]
	}
}
