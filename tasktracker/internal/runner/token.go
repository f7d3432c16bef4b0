package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/mapred/task"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/tasktracker/internal/sandbox"
)

const (
	// credentialFile is the name of the file in JOB/conf that holds the job token for Tusk's clients.
	credentialFile = "credential"
	// lookupTimeout bounds the search for the namenodes' IP addresses, which only Hadoop's clients need.
	lookupTimeout = 2 * time.Second
)

// A jobSetup is what a tasktracker prepares once for all attempts of a job.
type jobSetup struct {
	// lock is a mutex that can be waited for with a context. The attempt that holds it prepares the job's
	// configuration and sandbox profile. If that fails, the next attempt tries again.
	lock        chan struct{}
	confWritten bool
	profile     *sandbox.Profile // nil until the job's first confined attempt
}

// prepare writes the job's conf directory, with its token and settings, unless that has been done. For a sandboxed
// attempt it returns the profile that the job's sandboxes share.
func (s *jobSetup) prepare(p *process) (_ *sandbox.Profile, err error) {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-p.ctx.Done():
		return nil, context.Cause(p.ctx)
	}
	if !s.confWritten {
		if err := p.writeConf(); err != nil {
			return nil, fmt.Errorf("write the job's token and settings: %w", err)
		}
		s.confWritten = true
	}
	if s.profile == nil && !p.spec.GetUnconfined() {
		s.profile, err = p.host.Confiner.Profile(p.spec.GetUser())
	}
	return s.profile, err
}

func (p *process) submitter() auth.User {
	return auth.User{Name: p.spec.GetUser(), Serial: p.spec.GetCredentialSerial(), Job: string(p.id.Job)}
}

func (p *process) jobToken() auth.Secret {
	return p.host.Secret.Issue(p.submitter()).WithPolicy(p.host.Secret.Policy())
}

func (p *process) confDir() string { return filepath.Join(p.host.jobDir(p.id.Job), "conf") }

// writeConf writes the files with which the hdfs command, package client and Hadoop's clients act as the job's user.
func (p *process) writeConf() error {
	ctx := rpc.WithUser(p.ctx, p.spec.GetUser())
	settings, err := fspb.NewNamespaceServiceClient(p.host.Cluster).Settings(ctx, &fspb.SettingsRequest{})
	if err != nil {
		return err
	}
	status, err := fspb.NewClusterServiceClient(p.host.Cluster).Status(ctx, &fspb.StatusRequest{})
	if err != nil {
		return err
	}
	cluster := hadoopxml.Cluster{BlockSize: settings.GetBlockSize(), Replication: int(settings.GetReplication())}
	for _, n := range status.GetNamenodes() {
		cluster.Namenodes = append(cluster.Namenodes, hadoopxml.Namenode{Addr: n.GetAddr(), HTTP: n.GetHttpAddr()})
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	dir, token := p.confDir(), delegation.ForJob(p.host.Secret, p.submitter())
	return errors.Join(
		cluster.Write(dir),
		delegation.WriteTokenFile(ctx, filepath.Join(dir, delegation.TokenFileName), cluster, token),
		os.WriteFile(filepath.Join(dir, credentialFile), []byte(p.host.Secret.Issue(p.submitter())+"\n"), 0o600),
	)
}

// environment returns the variables of base, with those that every task gets. The directories are given as the task
// sees them.
func (p *process) environment(base []string, workDir, confDir string) []string {
	return slices.Concat(base, []string{
		task.EnvVar + "=" + task.EnvValue(p.spec.GetJob()),
		"PWD=" + workDir,
		"TMPDIR=" + workDir,
		// GOMEMLIMIT makes Go's garbage collector work harder as the heap nears the attempt's memory budget.
		fmt.Sprintf("GOMEMLIMIT=%dMiB", p.memoryMiB()*3/4),
		"TUSK_NAMENODES=" + strings.Join(p.host.Namenodes, ","),
		"TUSK_CREDENTIAL_FILE=" + filepath.Join(confDir, credentialFile),
		"TUSK_TLS=" + string(p.host.Secret.Policy()),
		"HADOOP_CONF_DIR=" + confDir,
		"HADOOP_TOKEN_FILE_LOCATION=" + filepath.Join(confDir, delegation.TokenFileName),
		"HADOOP_USER_NAME=" + p.spec.GetUser(),
	})
}
