package jobmanager

import (
	"context"
	"errors"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/jobtracker/internal/scheduler"
	"github.com/tusk/tusk/proto/fspb"
)

// revocationPoll is how often the namenodes are asked whether the credentials that submitted the running jobs are
// still valid.
const revocationPoll = time.Second

// CheckAccess fails unless user may see the details, settings and logs of a job, and kill it. The job's submitter
// and the superusers may.
func (m *Manager) CheckAccess(ctx context.Context, user string, id jobid.Job) error {
	j, err := m.find(id)
	if err != nil || j.user == user {
		return err
	}
	if superuser, err := m.isSuperuser(ctx, user); err != nil || superuser {
		return err
	}
	return errcode.Permission.Errorf("Permission denied: user=%s; only %s, who submitted %s, and a superuser may "+
		"inspect or kill it", user, j.user, id)
}

func (m *Manager) isSuperuser(ctx context.Context, user string) (bool, error) {
	settings, err := fspb.NewNamespaceServiceClient(m.Namenodes).Settings(rpc.WithUser(ctx, user), &fspb.SettingsRequest{})
	return settings.GetSuperuser(), err
}

// serialOf returns the serial (see auth.User.Serial) that identifies user's current credential, or "" if user has none.
// A job that is submitted with the cluster credential in a user's name records this serial, so that revoking the user's
// credential kills that job too.
func (m *Manager) serialOf(ctx context.Context, user string) (string, error) {
	users := fspb.NewUserServiceClient(m.Namenodes)
	for req := new(fspb.ListUsersRequest); ; {
		page, err := users.ListUsers(ctx, req)
		for _, u := range page.GetUsers() {
			if req.After = u.Name; u.Name == user {
				return u.Serial, nil
			}
		}
		if !page.GetMore() {
			return "", err
		}
	}
}

// tieToCredential records in a resumed job the serial that identifies its user's credential, so that revoking the
// credential kills the job. It does nothing if the job has a serial; a release without job tokens recorded none.
func (m *Manager) tieToCredential(j *job, record *jobstorepb.Job) (err error) {
	if record.CredentialSerial != "" {
		return nil
	}
	if record.CredentialSerial, err = m.serialOf(m.ctx, j.user); record.CredentialSerial == "" {
		return err
	}
	m.mu.Lock()
	j.serial = record.CredentialSerial
	m.mu.Unlock()
	return m.store.Save(m.ctx, record)
}

// killRevokedJobs kills each running job once its user's credential is no longer valid. It returns when the manager
// stops.
func (m *Manager) killRevokedJobs() {
	users := fspb.NewUserServiceClient(m.Namenodes)
	for backoff.Sleep(m.ctx, revocationPoll) == nil {
		for submitter, jobs := range m.runningBySubmitter() {
			// After any other error the credential's state is unknown, and the next poll asks again.
			_, err := users.CheckUser(rpc.WithUser(m.ctx, submitter.Name), submitter.CheckRequest())
			if errors.Is(err, errcode.Unauthenticated) {
				m.kill(errorText(err), jobs...)
			}
		}
	}
}

// runningBySubmitter returns the running jobs whose users have a credential, by that credential.
func (m *Manager) runningBySubmitter() map[auth.User][]*job {
	m.mu.Lock()
	defer m.mu.Unlock()
	running := map[auth.User][]*job{}
	for _, j := range m.jobs {
		if j.serial != "" && !j.concluded && !j.killed {
			submitter := auth.User{Name: j.user, Serial: j.serial}
			running[submitter] = append(running[submitter], j)
		}
	}
	return running
}

// kill tells the scheduler to end jobs. The reason, which may be empty, becomes part of their final status.
func (m *Manager) kill(reason string, jobs ...*job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, j := range jobs {
		if !j.killed && !j.aborting() { // a kill would stop the task that aborts the job
			j.killed, j.killReason = true, reason
			m.stepLocked(scheduler.JobKilled{Job: j.id})
		}
	}
}
