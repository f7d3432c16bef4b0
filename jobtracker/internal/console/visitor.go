package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/jobtracker/internal/jobmanager"
)

// guest is the user who has not signed in, as in Hadoop.
const guest = "dr.who"

// A visitor is whoever sent a request.
type visitor struct {
	// User is the user name under which the console reads files for the visitor.
	User string
	// SignedIn is set if the visitor is known to be User: by a session, by the cluster credential, or because the
	// kernel says that the visitor is the local account of that name.
	SignedIn bool
	// Session is the browser's session, if the visitor signed in with a link.
	Session *session
	// hasCredential is set if the request has the cluster credential, which gives access to every job.
	hasCredential bool
}

// identify returns the visitor who sent r. It fails if the visitor may see no page at all. The cluster's own account
// and root are guests until they sign in, because a tunnel or a proxy that they run would otherwise give everything
// to its users.
func (c *Console) identify(r *http.Request) (visitor, error) {
	if httpserver.HasCredential(c.cfg.Secret, r) {
		return visitor{User: cmp.Or(r.URL.Query().Get("user.name"), guest), SignedIn: true, hasCredential: true}, nil
	}
	refusal := signInTo("see this cluster")
	if s := c.sessionOf(r); s != nil {
		err := c.sessions.check(r.Context(), *s)
		if err == nil {
			return visitor{User: s.user, SignedIn: true, Session: s}, nil
		}
		if !errors.Is(err, errcode.Unauthenticated) {
			refusal = err
		}
	}
	switch account, local := httpserver.LocalAccount(c.cfg.Secret, r); {
	case !local:
		return visitor{User: guest}, refusal
	case account.Trusted:
		return visitor{User: guest}, nil
	default:
		return visitor{User: account.Name, SignedIn: true}, nil
	}
}

// managerFor returns the running job manager. It fails if the visitor is signed in as a user who may not inspect the
// job. A visitor who is not signed in passes, so the caller must withhold logs and configuration from such a visitor.
func (c *Console) managerFor(ctx context.Context, v visitor, id jobid.Job) (*jobmanager.Manager, error) {
	m, err := c.cfg.Manager()
	if err != nil || !v.SignedIn || v.hasCredential {
		return m, err
	}
	return m, m.CheckAccess(ctx, v.User, id)
}

// quotation matches a double-quoted string, even if truncation has removed its closing quote.
var quotation = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?`)

// censor hides the quoted strings in a failure message from a visitor who is not signed in. A message may quote a
// command line, which is configuration, or a record from a file that the visitor may not read.
func (v visitor) censor(failure string) string {
	if v.SignedIn {
		return failure
	}
	return quotation.ReplaceAllLiteralString(failure, `"…"`)
}

func signInTo(what string) error {
	return errcode.Unauthenticated.Errorf(`sign in to %s: run "tusk ui", and open the link that it prints`, what)
}
