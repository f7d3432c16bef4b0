package javajob

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/javajob/adapter"
	"github.com/tusk/tusk/cmd/internal/javajob/toolchain"
	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	mapredSite = "mapred-site.xml"
	log4jFile  = "log4j.properties"

	frameworkKey = "mapreduce.framework.name"
	// The Java class Connection reads these keys, to start "tusk serve-jvm".
	commandKey        = "tusk.command"
	environmentPrefix = "tusk.environment."
)

//go:embed log4j.properties
var log4jProperties []byte

// EnableScheduler makes Hadoop's clients send their jobs to Tusk's scheduler, when dir is on their class path. The
// cluster's other settings must be in dir already. The error says why jobs cannot be sent there.
func EnableScheduler(
	ctx context.Context, dir string, cfg client.Config, cluster hadoopxml.Cluster, notes io.Writer,
) error {
	if err := hadoopxml.CheckReplaceable(filepath.Join(dir, mapredSite)); err != nil {
		return err
	}
	jobs, err := jobclient.Dial(cfg)
	if err != nil {
		return err
	}
	defer jobs.Close()
	trackers, err := jobs.Tasktrackers(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(trackers, func(t *jobpb.Tasktracker) bool { return t.GetJavaRelease() > 0 }) {
		return errors.New("no worker has Java; install it on the workers, and restart them")
	}
	tools, err := toolchain.Find(ctx, notes)
	if err != nil {
		return err
	}
	jar, err := adapter.Build(ctx, tools)
	if err != nil {
		return err
	}
	if err := adapter.Install(jar, dir); err != nil {
		return err
	}
	return writeJobSettings(dir, cfg, cluster, nil)
}

// DisableScheduler undoes EnableScheduler, so that Hadoop's clients run jobs in their own JVM.
func DisableScheduler(dir string) error {
	path := filepath.Join(dir, mapredSite)
	if hadoopxml.CheckReplaceable(path) != nil { // Tusk did not write this mapred-site.xml, so leave it
		return nil
	}
	return errors.Join(os.RemoveAll(path), adapter.Uninstall(dir))
}

// writeJobSettings writes mapred-site.xml to dir, with a user's own settings if any, and log4j.properties unless dir
// has one.
func writeJobSettings(dir string, cfg client.Config, cluster hadoopxml.Cluster, own hadoopxml.Conf) error {
	command, err := os.Executable()
	if err != nil {
		return err
	}
	conf := hadoopxml.Conf{
		// Hadoop's client polls for a job's end, by default every 1 or 5 seconds. Polling every 25 ms is cheap, because a
		// Tusk process on the same machine answers from memory.
		"mapreduce.client.completion.pollinterval":      "25",
		"mapreduce.client.progressmonitor.pollinterval": "25",
		// By default Hadoop asks for 10 replicas of a job's jar. The job would start before the extra replicas were made, so
		// use the cluster's replication.
		"mapreduce.client.submit.file.replication": strconv.Itoa(cluster.Replication),
		"mapreduce.client.libjars.wildcard":        "false",
		// Allowing erasure coding, which Tusk lacks, saves each submission the RPC that turns it off for the job's files.
		"yarn.app.mapreduce.am.staging-dir.erasurecoding.enabled": "true",
	}.With(own).With(hadoopxml.Conf{
		frameworkKey: "tusk", commandKey: command,
		environmentPrefix + "TUSK_NAMENODES": strings.Join(cfg.Namenodes, ","),
	})
	// An IDE does not have the shell's environment, so the settings record where this command found its credential.
	for _, name := range []string{"TUSK_HOME", "TUSK_CONFIG", "TUSK_CREDENTIAL_FILE"} {
		if path := os.Getenv(name); path != "" {
			if conf[environmentPrefix+name] = path; !strings.HasPrefix(path, "~") {
				conf[environmentPrefix+name], _ = filepath.Abs(path)
			}
		}
	}
	if policy := os.Getenv("TUSK_TLS"); policy != "" {
		conf[environmentPrefix+"TUSK_TLS"] = policy
	}
	if err := conf.WriteFile(filepath.Join(dir, mapredSite)); err != nil {
		return err
	}
	logging := filepath.Join(dir, log4jFile)
	if _, err := os.Lstat(logging); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(logging, log4jProperties, 0o644)
}
